"""A candidate's report, and their conversion table alone, as PDFs."""

import math
from dataclasses import replace

from scoring_service.reports.description import Report
from scoring_service.reports.palette import ALERT, ALERT_WASH, INK, MUTED, RULE, WHITE
from scoring_service.reports.sheet import Sheet, Style, open_sheet

BODY, STRONG = Style(9.5), Style(9.5, bold=True)
SMALL, LABEL = Style(8.5, MUTED), Style(7.5, MUTED)
CODE_SIZE = 104
PAD = 16
# Ways to set the table, roomiest first: type size, cell padding, row height, gap between strips.
STRIPS = [(9.5, 11, 17, 13), (8.5, 7, 13, 6), (7.5, 5, 11, 4), (7, 3, 9.6, 3)]
MOST_TABLES = 5000  # in one PDF, which is built in memory


def report_pdf(report: Report) -> bytes:
    with open_sheet(report.look, f"{report.kind}: {report.facts.title}") as sheet:
        draw_header(sheet, report, report.kind)
        _score(sheet, report)
        _steps(sheet, report)
        _subscores(sheet, report)
        challenge = sheet.height_of(report.challenge, SMALL, sheet.width) + 26
        _table(sheet, report, keep=challenge)
        if not report.facts.practice:
            sheet.need(challenge)
            sheet.y += 12
            sheet.flow(report.say("challenge_heading"), Style(8.5, bold=True))
            sheet.flow(report.challenge, SMALL)
        return sheet.finish(report.imprint)


def tables_pdf(reports: list[Report]) -> bytes:
    """Each report's conversion table, starting on a page of its own."""
    first = reports[0]
    with open_sheet(first.look, f"{first.say('table')}: {first.facts.title}") as sheet:
        for index, report in enumerate(reports):
            if index:
                sheet.new_page()
            draw_header(sheet, report, report.say("table"))
            sheet.y += 12
            sheet.flow(f"{report.steps[0].text} {report.score_label}: {report.score}", STRONG)
            _table(sheet, report, keep=0)
        imprints = {report.imprint for report in reports}
        return sheet.finish(first.imprint if len(imprints) == 1 else "")


def draw_header(sheet: Sheet, report: Report, kind: str) -> None:
    """Who issued it, which test, and whose; beside them the code that verifies it."""
    look, top = report.look, sheet.y
    has_code = bool(report.verify_url and report.verify_url.startswith("http"))
    width = sheet.width - (CODE_SIZE + 20 if has_code else 0)
    if has_code:
        sheet.qr_code(str(report.verify_url), sheet.width - CODE_SIZE, top - 8, CODE_SIZE)
        middle = sheet.width - CODE_SIZE / 2
        sheet.text(middle, top + CODE_SIZE + 4, report.say("verify_code"), LABEL, "center")

    brand, x, y = Style(10, sheet.palette.strong, bold=True), 0.0, top
    if look.logo:
        height = min(28, 130 / look.logo.aspect)
        sheet.logo(look.logo, 0, top - 8, height)
        x = height * look.logo.aspect + 10
    issuer = "  \u00b7  ".join(filter(None, [look.organization, kind]))
    y = max(sheet.paragraph(x, y - 1, issuer, brand, width - x), top + 22 * bool(look.logo)) + 2
    title = _fitted(sheet, report.facts.title, Style(21, bold=True), width, least=13)
    y = sheet.paragraph(0, y, report.facts.title, title, width) + 5

    x, bottom = 0.0, y
    for index, (label, value) in enumerate(report.details):
        is_name = index == 0 and bool(report.facts.candidate_name)
        style = _fitted(sheet, value, Style(13, bold=True), width, least=10) if is_name else BODY
        wanted = max(sheet.width_of(value, style), sheet.width_of(label, LABEL)) + 0.1
        if x and x + wanted > width:
            x, y = 0.0, bottom + 3
        sheet.text(x, y + LABEL.size, label, LABEL)
        bottom = max(bottom, sheet.paragraph(x, y + LABEL.leading, value, style, width))
        x += width if is_name else wanted + 26
    sheet.y = max(bottom, top + (CODE_SIZE + 4) * has_code)

    if report.notice:
        alert = Style(10.5, ALERT, bold=True)
        height = sheet.height_of(report.notice, alert, sheet.width - 2 * PAD) + 16
        sheet.box(0, sheet.y + 10, sheet.width, height, ALERT_WASH, 6)
        sheet.paragraph(PAD, sheet.y + 18, report.notice, alert, sheet.width - 2 * PAD)
        sheet.y += height + 10


def heading(sheet: Sheet, text: str, keep_with: float) -> None:
    sheet.need(32 + keep_with)
    sheet.y += 13
    sheet.flow(text, Style(12, sheet.palette.strong, bold=True))
    sheet.y += 3


def _fitted(sheet: Sheet, text: str, style: Style, width: float, least: float) -> Style:
    """The style, made smaller so that the text takes one line, but no smaller than `least`."""
    fitting = math.floor(style.size * width / max(1, sheet.width_of(text, style)))
    return replace(style, size=max(least, min(style.size, fitting)))


def _score(sheet: Sheet, report: Report) -> None:
    strong, top = sheet.palette.strong, sheet.y + 11
    column = 132
    x, width = column + 2 * PAD, sheet.width - column - 3 * PAD
    score = _fitted(sheet, report.score, Style(44, strong, bold=True), column, least=12)
    level, named = Style(11, WHITE, bold=True), report.level or ""
    texts = [report.level_description or "", report.band_text]
    left = sheet.height_of(report.score_label, STRONG, column) + 48
    left += sheet.height_of(report.scale_range, SMALL, column)
    pill = sheet.height_of(named, level, column - 20) + 7
    right = 66 + sheet.height_of(texts[0], BODY, width) + sheet.height_of(texts[1], SMALL, width)
    height = max(left + (pill + 6) * bool(named), right + 4) + 2 * PAD - 6
    sheet.box(0, top, sheet.width, height, sheet.palette.wash, 8)

    y = sheet.paragraph(PAD, top + PAD - 3, report.score_label, STRONG, column)
    sheet.text(PAD - 1, y + 39, report.score, score)
    y = sheet.paragraph(PAD, y + 47, report.scale_range, SMALL, column)
    if named:
        widest = max(line.width for line in sheet.lines(named, level, column - 20)) * level.size
        sheet.box(PAD, y + 6, widest + 20, pill, strong, 11)
        sheet.paragraph(PAD + 10, y + 9.7, named, level, column - 20)

    _scale(sheet, report, x, top + PAD + 20, width)
    y = sheet.paragraph(x, top + PAD + 61, texts[0], BODY, width)
    sheet.paragraph(x, y + 3 * bool(texts[0]), texts[1], SMALL, width)
    sheet.y = top + height


def _scale(sheet: Sheet, report: Report, x: float, y: float, width: float) -> None:
    """The scale as a bar, with its levels below it, and the band and the score on it."""
    strong = sheet.palette.strong
    sheet.box(x, y, width, 9, RULE, 4.5)
    if band := report.band:
        sheet.box(x + band.start * width, y - 3, (band.end - band.start) * width, 15,
                  sheet.palette.mid, 2)  # fmt: skip
    sheet.text(x, y + 23, report.lowest, LABEL)
    sheet.text(x + width, y + 23, report.highest, LABEL, "end")
    free = sheet.width_of(report.lowest, LABEL) + 3
    for stretch in report.stretches:
        start, length = stretch.start * width, (stretch.end - stretch.start) * width
        half = sheet.width_of(stretch.label, LABEL) / 2
        if stretch.start > 0:
            sheet.box(x + start - 0.4, y, 0.8, 14, MUTED)
        if free < start - half and start + half < width - sheet.width_of(report.highest, LABEL) - 3:
            sheet.text(x + start, y + 23, stretch.label, LABEL, "center")
            free = start + half + 3
        style = Style(8, strong, bold=True) if stretch.is_yours else Style(8, MUTED)
        style = _fitted(sheet, stretch.name, style, length - 2, least=6)
        if sheet.width_of(stretch.name, style) <= length:
            sheet.text(x + start + length / 2, y + 34, stretch.name, style, "center")

    if not report.is_on_scale:
        return
    at, yours = x + report.share(report.facts.scaled or 0) * width, Style(9.5, strong, bold=True)
    sheet.box(at - 1.1, y - 5, 2.2, 17, strong)
    sheet.path([(at - 4.5, y - 10), (at + 4.5, y - 10), (at, y - 3.5)], strong)
    half = sheet.width_of(report.score, yours) / 2
    sheet.text(min(at, x + width + PAD - half - 3), y - 14, report.score, yours, "center")


def _steps(sheet: Sheet, report: Report) -> None:
    indent, strong = 26, sheet.palette.strong
    heading(sheet, report.say("steps"), keep_with=40)
    for number, step in enumerate(report.steps, 1):
        sheet.need(sheet.height_of(step.text, BODY, sheet.width - indent) + 20)
        sheet.y += 3
        sheet.box(0, sheet.y - 1, 17, 17, strong, 8.5)
        sheet.text(8.5, sheet.y + 10.7, str(number), Style(9.5, WHITE, bold=True), "center")
        sheet.flow(step.heading, STRONG, indent)
        sheet.flow(step.text, BODY, indent)
        if step.sum:
            sheet.y += 2
            sheet.flow(step.sum, Style(10.5, strong, bold=True), indent)
            sheet.y += 2
        sheet.flow(step.after, BODY, indent)
        sheet.y += 3
    for note in report.notes:
        sheet.need(sheet.height_of(note, SMALL, sheet.width - indent))
        sheet.box(7, sheet.y + 4, 3, 3, MUTED, 1.5)
        sheet.flow(note, SMALL, indent)


def _subscores(sheet: Sheet, report: Report) -> None:
    if not report.subscores:
        return
    heading(sheet, report.say("subscores"), keep_with=40)
    sheet.flow(report.say("subscores_about"), SMALL)
    for name, scaled, standing in report.subscores:
        sheet.need(sheet.height_of(name, BODY, 230) + 4)
        top = sheet.y + 2
        sheet.y = sheet.paragraph(0, top, name, BODY, 230) + 1
        sheet.text(290, top + BODY.size, scaled, STRONG, "end")
        sheet.text(315, top + BODY.size, standing, BODY)
        sheet.rule(sheet.y)


def _table(sheet: Sheet, report: Report, keep: float) -> None:
    """Strips of raw over scaled scores, tighter if that keeps `keep` more on this page."""
    if not report.rows:
        heading(sheet, report.say("no_table_heading"), keep_with=30)
        sheet.flow(report.table_text, BODY)
        return
    heading(sheet, report.say("table"), keep_with=80)
    sheet.flow(report.table_text, BODY)
    labels = report.say(f"table_raw_{report.unit}"), report.say("table_scaled")
    longest = max((row.scaled for row in report.rows), key=len)
    layouts = []
    for size, padding, height, gap in STRIPS:
        style = Style(size, bold=True)
        stub = min(120, max(sheet.width_of(label, style) for label in labels) + padding)
        cell = max(sheet.width_of(text, style) for text in (longest, str(len(report.rows))))
        n_strips = math.ceil(len(report.rows) / ((sheet.width - stub) // (cell + padding)))
        layouts.append((n_strips * (2 * height + gap), n_strips, size, stub, height, gap))
    fitting = (layout for layout in layouts if layout[0] + keep <= sheet.room)
    _, n_strips, size, stub, height, gap = next(fitting, layouts[1])

    across = math.ceil(len(report.rows) / n_strips)
    cell = min(48, (sheet.width - stub) / across)
    base = height / 2 + size * 0.35
    plain, scaled, yours = Style(size, MUTED), Style(size, INK), Style(size, WHITE, bold=True)
    for first in range(0, len(report.rows), across):
        strip = report.rows[first : first + across]
        sheet.need(2 * height + gap)
        y = sheet.y + gap
        sheet.box(0, y, stub + cell * len(strip), height, sheet.palette.wash)
        sheet.box(0, y + 2 * height - 0.5, stub + cell * len(strip), 0.5, RULE)
        sheet.text(3, y + base, labels[0], plain)
        for place, row in enumerate(strip):
            x = stub + cell * (place + 0.5)
            if row.is_yours:
                sheet.box(x - cell / 2, y - 1, cell, 2 * height + 2, sheet.palette.strong, 3)
            sheet.text(x, y + base, str(row.raw), yours if row.is_yours else plain, "center")
        sheet.text(3, y + height + base, labels[1], Style(size, bold=True))
        for place, row in enumerate(strip):
            x = stub + cell * (place + 0.5)
            sheet.text(
                x, y + height + base, row.scaled, yours if row.is_yours else scaled, "center"
            )
            if row.is_yours and gap > 10:
                you = Style(7.5, sheet.palette.strong, bold=True)
                sheet.text(x, y - 3.5, report.say("table_yours"), you, "center")
        sheet.y = y + 2 * height
