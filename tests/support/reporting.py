"""Programs and checks for the tests of what candidates are shown."""

import io
import re
import shutil
import unicodedata
from decimal import Decimal
from fractions import Fraction

import pypdf
import pypdfium2
import zxingcpp

from scoring_service import demo_tables
from scoring_service.issuing import report_of
from scoring_service.records import check_record
from scoring_service.scoring import score_records
from tests.support.serving import ROOT

LANGUAGES = ["en", "es", "fr", "pt", "de", "ar", "zh"]
SEVEN_LANGUAGES = (ROOT / "examples/languages.toml").read_text("utf-8")
PARTS = '[subscores]\ncolumn = "topic"\nmethod = "wle"\ncut = 450\n'
BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}


def demo_with(tables, report, name="demo"):
    """A copy of the demo whose [report] goes on so, and shows no answers unless that says to."""
    folder = shutil.copytree(demo_tables() / "demo", tables / name, dirs_exist_ok=True)
    rules = (folder / "program.toml").read_text().replace("show_answers = true\n", "")
    (folder / "program.toml").write_text(rules + report, encoding="utf-8")
    return folder


def answered(record, n_right, **fields):
    """The record's items, of which the first so many are right."""
    responses = [
        {"item": response["item"], "score": int(place < n_right)}
        for place, response in enumerate(record["responses"])
    ]
    return record | {"responses": responses, "seed": None} | fields


def page_text(response):
    """The words of a page, with those of its pictures' descriptions."""
    html = re.sub(r"(?s)<style>.*?</style>|</?bd[io][^>]*>", "", response.text)
    words = re.sub(r'<[^>]*?(?:aria-label="([^"]*)"[^>]*)?>', r" \1 ", html)
    return " ".join(words.replace("&#39;", "'").split())


def axe_violations(page):
    """Of WCAG 2.2 at levels A and AA. The page must allow scripts."""
    from axe_playwright_python.sync_playwright import Axe

    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
    found = Axe().run(page, options={"runOnly": tags, "resultTypes": ["violations"]}).response
    assert found["passes"]
    return {rule["id"]: [node["target"] for node in rule["nodes"]] for rule in found["violations"]}


def scanned(pdf, dots_per_inch=96):
    """The text of the QR code on the first page, or None."""
    picture = pypdfium2.PdfDocument(pdf)[0].render(scale=dots_per_inch / 72).to_pil()
    code = zxingcpp.read_barcode(picture)
    return code and code.text


def left_to_right(pdf):
    """Each line of the first page as it is seen: its characters in the order of their places."""
    text, lines = pypdfium2.PdfDocument(pdf)[0].get_textpage(), {}
    for place in range(text.count_chars()):
        character = chr(pypdfium2.raw.FPDFText_GetUnicode(text, place))
        left, bottom, _, _ = text.get_charbox(place, loose=True)
        if unicodedata.category(character)[0] not in "ZC":
            lines.setdefault(round(bottom), []).append((left, character))
    return ["".join(character for _, character in sorted(line)) for line in lines.values()]


def read_aloud(pdf):
    """Each tag's path and words in the order of the structure, as a screen reader meets them."""
    reader = pypdf.PdfReader(io.BytesIO(pdf))
    drawn = {page.indirect_reference.idnum: _marked_text(page) for page in reader.pages}

    def walk(tag, path):
        path, children = f"{path}/{tag['/S'][1:]}", [child.get_object() for child in tag["/K"]]
        marked = [drawn[c.raw_get("/Pg").idnum][c["/MCID"]] for c in children if "/MCID" in c]
        if marked:
            yield path, tag.get("/Alt") or tag.get("/ActualText") or "".join(marked).strip()
        for child in children:
            if "/S" in child:
                yield from walk(child, path)

    return list(walk(reader.trailer["/Root"]["/StructTreeRoot"]["/K"], ""))


def _marked_text(page):
    """By each piece's id, through each font's own map from its codes to letters."""
    letters = {
        name: dict(re.findall(r"<(\w{4})> <(\w+)>", font["/ToUnicode"].get_data().decode()))
        for name in page["/Resources"]["/Font"]
        if (font := page["/Resources"]["/Font"][name])
    }
    texts, piece, font = {}, None, None
    for operands, operator in page.get_contents().operations:
        if operator == b"BMC" or (operator == b"BDC" and "/MCID" in operands[1]):
            piece = operands[1]["/MCID"] if operator == b"BDC" else None
            texts[piece] = ""
        elif operator == b"Tf":
            font = letters[operands[0]]
        elif operator == b"TJ":
            codes = b"".join(getattr(part, "original_bytes", b"") for part in operands[0]).hex()
            spelled = "".join(font[code] for code in re.findall("....", codes))
            texts[piece] += bytes.fromhex(spelled).decode("utf-16-be")
    return texts


def report(program, record):
    checked = check_record(record, {program.id: program}, program.id)
    return report_of(score_records([checked], tables=True)[0])


def calculate(written):
    """What a calculator gives for a printed sum."""
    left = written.split("=")[0].translate(str.maketrans("×÷−", "*/-"))
    exact = eval(re.sub(r"[\d.]+", r"Fraction('\g<0>')", left), {"Fraction": Fraction})
    return Decimal(exact.numerator) / exact.denominator
