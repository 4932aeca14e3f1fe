"""Workbooks and Parquet files, read as rows of text like any other table."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, BinaryIO

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.tabular.reading import Table, table_of_cells

if TYPE_CHECKING:
    from zipfile import ZipFile

ZIP, PARQUET, OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
GREATEST_EXPANSION = 200  # Sheets of responses expand some 10 to 20 times.
ALWAYS_ALLOWED = 5_000_000  # bytes
LARGEST_HELD = 200_000_000  # bytes of a workbook's parts that are read whole
LARGEST_SHEET = 4_000_000_000
LONGEST_FORMULA = 50_000  # bytes of XML, with its cell
SWOLLEN = "Expands to far more than real data would. Save it as CSV."

_RECALCULATE = re.compile(
    rb"""\b(fullCalcOnLoad\s*=\s*["']\s*(1|true)|calc(Completed|OnSave)\s*=\s*["']\s*(0|false))"""
)
# A formula with no value. One that gives empty text has the type "str".
_NO_VALUE = re.compile(
    rb"""<(\w+:)?c (?![^<>]*t=["']str)[^<>]*><(\w+:)?f\b[^<>]*>[^<]*</(\w+:)?f>"""
    rb"(<(\w+:)?v ?/>|<(\w+:)?v></(\w+:)?v>)?</(\w+:)?c>"
)


def open_archive(stream: BinaryIO, name: str) -> "ZipFile":
    """A zip that will not swell past reason. A member cannot outgrow the size it declares."""
    import zipfile

    try:
        archive = zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(Fault(name, "Is damaged or cut short. Save or copy it again.")) from None
    methods = {member.compress_type for member in archive.infolist()}
    if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:  # Others unpack without a bound.
        raise InputError(Fault(name, "Is compressed in an unusual way. Zip it again with Deflate."))
    sizes = [(member.file_size, "worksheets/" in member.filename) for member in archive.infolist()]
    if sum(size for size, _ in sizes) > _room_for(stream) or any(
        size > LARGEST_HELD for size, streamed in sizes if not streamed
    ):
        raise InputError(Fault(name, SWOLLEN))
    return archive


def _room_for(stream: BinaryIO) -> int:
    """The most bytes that a packed file may hold."""
    return min(LARGEST_SHEET, ALWAYS_ALLOWED + GREATEST_EXPANSION * stream.seek(0, 2))


def read_workbook(
    stream: BinaryIO, name: str, required: Sequence[str], sheet: str | None, row_labels: str
) -> Table:
    """The named sheet, or the one sheet that has the header."""
    import openpyxl

    archive = open_archive(stream, name)
    try:
        is_stale = _has_stale_formulas(archive)
        with warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(
                stream, read_only=True, data_only=not is_stale, keep_links=False
            ).worksheets
    except Exception as error:  # The library has no one error for a damaged file.
        raise InputError(
            Fault(name, "Is not a sound .xlsx workbook. Save it as one again.")
        ) from error
    found, room = {}, _room_for(stream)
    refusals: list[Fault] = []
    for worksheet in sheets:
        if sheet is None or worksheet.title.casefold() == sheet.casefold():
            place = f"{name}, sheet {quoted(worksheet.title)}" if len(sheets) > 1 else name
            try:
                table = table_of_cells(
                    _sheet_rows(worksheet, place, room), place, required, row_labels
                )
                found[worksheet.title] = replace(table, shows_formulas=is_stale)
            except InputError as error:
                refusals += error.faults
    if len(found) == 1:
        return found.popitem()[1]
    if found or not refusals:
        titles = ", ".join(map(quoted, found or [worksheet.title for worksheet in sheets]))
        refusals = [Fault(name, f"Has the sheets {titles}. Say which to read, with --sheet.")]
    raise InputError(*refusals)


def _has_stale_formulas(archive: "ZipFile") -> bool:
    """Whether the values stored for formulas may not be theirs, as where a script wrote them.

    The formulas are then read as text, which no reader takes for a response.
    """
    if _RECALCULATE.search(archive.read("xl/workbook.xml")):
        return True
    for name in archive.namelist():
        if "worksheets/" in name:
            with archive.open(name) as sheet:
                window = b""
                while block := sheet.read(1 << 20):
                    window = window[-LONGEST_FORMULA:] + block
                    if b"f>" in window and _NO_VALUE.search(window):
                        return True
    return False


def _sheet_rows(sheet: Any, name: str, room: int) -> Iterator[list[str]]:
    """A workbook stores a text once however many cells have it, so their `room` is counted here."""
    sheet.reset_dimensions()  # Those that a file declares are often wrong.
    try:
        for count, row in enumerate(sheet.iter_rows()):
            if count > 2**20 or len(row) > 2**14:
                raise ValueError("more than a sheet can hold")
            cells = ["" if cell.value is None else _as_shown(cell) for cell in row]
            if (room := room - sum(map(len, cells))) < 0:
                break
            yield cells
    except Exception as error:
        raise InputError(Fault(name, "Is damaged. Save the workbook again.")) from error
    if room < 0:
        raise InputError(Fault(name, SWOLLEN))


def _as_shown(cell: Any) -> str:
    """An id such as 007 is often the number 7 with a format of zeros."""
    if type(cell.value) is int and cell.has_style and re.fullmatch("0{2,30}", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return as_text(cell.value)


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, date):
        return (value.date() if isinstance(value, datetime) else value).isoformat()
    if isinstance(value, bytes):  # Some writers of Parquet do not mark text as text.
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def read_parquet(stream: BinaryIO, name: str, required: Sequence[str]) -> Table:
    from scoring_service.tabular.parquet import Parquet

    parquet = Parquet(stream, name)
    table = table_of_cells(parquet.rows(), name, required)
    is_plain = table.header == parquet.names  # with its header in its place, and no column unnamed
    return replace(table, all_blocks=parquet.blocks) if is_plain else table
