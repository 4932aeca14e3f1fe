"""An examination's sections at a glance."""

from scoring_service.reports.examination import ExaminationReport, Glance
from scoring_service.reports.palette import ALERT
from scoring_service.reports.pdf.sheet import Sheet, Style
from scoring_service.reports.pdf.structure import COLUMN_HEADER, ROW_HEADER
from scoring_service.reports.pdf.styles import BODY, LABEL, SMALL, heading

COLUMN = 88  # the width of each but the first
GAP = 8


def draw_glance(sheet: Sheet, report: ExaminationReport) -> None:
    heading(sheet, report.say("sections"), keep_with=60)
    headings, score = report.glance_headings, Style(13, sheet.palette.strong, bold=True)
    with sheet.within("Table"):
        _row(sheet, headings, headings, [LABEL] * 4)
        for glance in report.glances:
            has_figure = report.shows_score and any(map(str.isdigit, glance.score))
            styles = [Style(10.5, bold=True), score if has_figure else BODY, BODY, BODY]
            _row(sheet, glance, headings, styles)
    sheet.y += 6 * bool(report.notes)


def _row(sheet: Sheet, glance: Glance, headings: Glance, styles: list[Style]) -> None:
    """With a cell for each column that has a heading. Their first lines share a baseline."""
    columns = [column for column in range(4) if headings[column]]
    widths = [sheet.width - COLUMN * (len(columns) - 1), *[COLUMN] * (len(columns) - 1)]
    remark = Style(SMALL.size, ALERT, bold=True) if glance.is_short else SMALL
    sheet.need(sheet.height_of(f"{glance.title} {glance.remark}", styles[0], widths[0] - GAP) + 24)
    x, baseline, bottom = 0.0, sheet.y + 3 + max(style.size for style in styles), sheet.y
    with sheet.within("TR"):
        for column, width in zip(columns, widths, strict=True):
            role = ("TH", ROW_HEADER) if column == 0 else ("TD", "")
            with sheet.within(*(("TH", COLUMN_HEADER) if glance is headings else role)):
                text, style = str(glance[column]), styles[column]
                y = sheet.paragraph(x, baseline - style.size, text, style, width - GAP)
                if column == 0:
                    y = sheet.paragraph(x, y, glance.remark, remark, width - GAP)
            x, bottom = x + width, max(bottom, y)
    sheet.y = bottom + 2
    sheet.rule(sheet.y)
