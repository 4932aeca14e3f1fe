"""One record in each of the ways that people save it."""

import datetime
import io

import openpyxl
import pyarrow.parquet

from tests.support.programs import (
    EXAMPLE_POOL,
)

POOL = [item | {"key": key} for item, key in zip(EXAMPLE_POOL, "ABCDA", strict=True)]
WIDE = "id,name,taken_on,room,I0,I1,I2,I3,I4\n007,José,2026-11-23,north,1,0,,1,1\n"
LONG = "id,name,taken_on,room,item,score\n" + "".join(
    f"007,José,2026-11-23,north,I{n},{u}\n" for n, u in [(0, 1), (1, 0), (3, 1), (4, 1)]
)
QTI = """<assessmentResult xmlns="http://www.imsglobal.org/xsd/imsqti_result_v2p1">
<context sourcedId="007"/>{}</assessmentResult>"""
SCORED = """<itemResult identifier="I{}" datestamp="{}">
<outcomeVariable identifier="SCORE"><value>{}</value></outcomeVariable></itemResult>"""
ANSWERED = """<itemResult identifier="I{}"><responseVariable identifier="RESPONSE">
<candidateResponse>{}</candidateResponse></responseVariable></itemResult>"""


def as_xlsx(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for (cell,) in sheet.iter_rows(max_col=1):
            cell.number_format = "000"
    book.save(file)
    return file.getvalue()


def as_parquet(columns):
    table = pyarrow.table({name: [value] for name, value in columns.items()})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


HEADER = WIDE.splitlines()[0].split(",")
SHEET = [
    ["Class list"],
    [],
    HEADER,
    [7, "José", datetime.date(2026, 11, 23), "north", 1, 0, None, True, 1.0],
]
SAVED = {
    "wide": WIDE,
    "semicolons": WIDE.replace(",", ";").replace(";1;0;", ";1,0;0,0;"),
    "unicode text": WIDE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "byte-order mark": WIDE.encode("utf-8-sig"),
    "cp1252": WIDE.encode("cp1252"),
    "headers": WIDE.replace("id,name,taken_on", " ID , Candidate Name,Test Date ").replace(
        "I1", "i1 "
    ),
    "title and gaps": "Results, term 1\n\n" + WIDE.replace("\n", "\n,,,,,,,,\n\n"),
    "NA and 1.0": WIDE.replace(",0,,1", ",0.0,NA,1.0"),
    "answers": WIDE.replace("1,0,,1,1", "a,*,, D,A"),
    "a remark of two lines": WIDE.replace("room", "room,remark").replace(
        "north", 'north,"late,\nby bus, again"'
    ),
    "omitted": WIDE.replace(",0,", ",Omitted,"),
    **{
        day: WIDE.replace("2026-11-23", day)
        for day in ["23/11/2026", "11/23/26", "23.11.2026", '"Nov 23, 2026"', "2026/11/23 09:30"]
    },
    "long": LONG,
    "long with a gap": LONG + "007,,,,i2,NA\n",
    "long answers": LONG.replace("score", "answer")
    .replace("I0,1", "I0,A")
    .replace("I3,1", "I3,D")
    .replace("I4,1", "I4,A")
    .replace("I1,0", "I1,C"),
    "xlsx": as_xlsx([["Notes"]], SHEET),
    "parquet with unmarked text": as_parquet(
        dict(
            zip(
                HEADER,
                [b"007", "José".encode(), "2026-11-23", "north", 1, 0, None, 1, 1],
                strict=True,
            )
        )
    ),
    "parquet": as_parquet(
        dict(zip(HEADER, ["007", "José", "2026-11-23", "north", 1, 0.0, None, 1, 1], strict=True))
    ),
}
