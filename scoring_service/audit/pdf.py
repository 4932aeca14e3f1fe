"""The auditor's PDF: verdicts, the working, and the path of the estimate through the test."""

import math
from collections.abc import Iterable, Sequence

from scoring_service.audit.verdicts import Audit
from scoring_service.audit.working import Working
from scoring_service.cat.replay import Replay, Step
from scoring_service.errors import Fault, InputError
from scoring_service.programs.presentation import Presentation
from scoring_service.reports.palette import ALERT, INK, MUTED, RULE, WHITE
from scoring_service.reports.pdf import BODY, LABEL, SMALL, heading
from scoring_service.reports.sheet import Sheet, Style, open_sheet

MOST_TESTS = 1000  # in one PDF, which is built in memory
MOST_FINDINGS = 5
GOOD = ("ok", "exact", "stands")
NEGATIVE = ("differs", "violated", "withdrawn", "replaced")


def audit_pdf(tests: Iterable[tuple[Replay, Audit | None]], failures: Sequence[str] = ()) -> bytes:
    """Each test from a new page. The replays must have their traces.

    `failures` is read after the last test, so it may grow meanwhile.
    """
    with open_sheet(Presentation(), "Audit of adaptive tests") as sheet:
        for index, (replay, audit) in enumerate(tests):
            if index == MOST_TESTS:
                raise InputError(
                    Fault("", f"One PDF holds at most {MOST_TESTS:,} tests. Give fewer.")
                )
            if index:
                sheet.new_page()
            kind = "Audit" if audit else "Replay"
            sheet.flow(f"{kind} of test record {replay.id}", Style(18, bold=True))
            sheet.flow(f"Program {replay.program.id}, {replay.program.digest}", SMALL)
            _verdicts(sheet, replay, audit)
            if audit and audit.working:
                heading(sheet, "The working", 60)
                _pairs(sheet, _working(audit.working))
            if replay.seen:
                sheet.flow(
                    "Ask for HTML to see each instance of an item model as it was shown.", SMALL
                )
            if replay.trace:
                _plot(sheet, replay.trace, replay.selection.step)
                _steps(sheet, replay.trace)
        if failures:
            heading(sheet, f"Could not be audited: {len(failures):,}", 40)
            _pairs(sheet, [("Error", said) for said in failures[:MOST_TESTS]])
        return sheet.finish("For auditors. It names items, so keep it secure.")


def _pairs(sheet: Sheet, pairs: list[tuple[str, str]]) -> None:
    for label, value in pairs:
        sheet.need(2 * BODY.leading)
        color = ALERT if value in NEGATIVE else "#17663a" if value in GOOD else INK
        sheet.text(0, sheet.y + BODY.size, label, Style(9.5, MUTED))
        sheet.flow(value, Style(9.5, color, bold=color != INK), indent=130)


def _verdicts(sheet: Sheet, replay: Replay, audit: Audit | None) -> None:
    heading(sheet, "Verdicts", 60)
    verdicts = {"overall": audit.verdict} | audit.checks if audit else {}
    verdicts |= {"selection": replay.selection.verdict, "conformance": replay.conformance.verdict}
    if audit and audit.standing and (audit.standing != "stands" or audit.verdict == "ok"):
        verdicts["standing"] = audit.standing
    pairs = [
        (name.replace("_", " ").capitalize(), said.replace("_", " "))
        for name, said in verdicts.items()
    ]
    if replay.conformance.efficiency is not None:
        pairs.append(
            (
                "Information",
                f"{replay.conformance.efficiency:.0%} of the pool's best, content and exposure aside",
            )
        )
    found = [one for one in (audit.findings if audit else []) if one.check != "selection"]
    pairs += [("Finding", str(one)) for one in found[:MOST_FINDINGS]]
    if len(found) > MOST_FINDINGS:
        pairs.append(
            ("", f"And {len(found) - MOST_FINDINGS} more, which the JSON and the workbook list.")
        )
    _pairs(sheet, pairs + [("Finding", replay.complaint)] * bool(replay.complaint))


def _working(working: Working) -> list[tuple[str, str]]:
    rows = working.scale_rows and "; ".join(
        f"{r.raw:g} earns {r.scaled:.10g}" for r in working.scale_rows
    )
    lines = {
        "Method": f"{working.method} ({working.status})",
        "Count": f"{working.number_correct} of {working.max_score}; chance is {working.chance_score:.4f}",
        "Theta": working.theta,
        "Reference score": working.true_score,
        "Scale rows": rows,
        "Scale": working.slope and f"{working.slope:.10g} \u00d7 theta + {working.intercept:.10g}",
        "Unrounded": working.unrounded,
        "Score": working.scaled is not None
        and f"{working.scaled}, to the nearest {working.round_to:g}",
        "Level": working.level,
        "Rules applied": ", ".join(working.flags) or None,
    }
    return [
        (label, f"{value:.6f}" if isinstance(value, float) else str(value))
        for label, value in lines.items()
        if value is not None and value is not False
    ]


def _plot(sheet: Sheet, trace: list[Step], differs_at: int | None) -> None:
    height, left, strong = 130, 26, sheet.palette.strong
    heading(sheet, "The estimate after each step", height + 50)
    sheet.flow("The band is one standard error either side. A hollow point is a score of 0.", SMALL)
    top, width = sheet.y + 10, sheet.width - left - 4
    low = math.floor(min(step.theta - step.se for step in trace))
    high = max(low + 1, math.ceil(max(step.theta + step.se for step in trace)))

    def place(step: float, theta: float) -> tuple[float, float]:
        across = (step - 0.5) / (trace[-1].step + 1)
        return left + width * across, top + height * (high - theta) / (high - low)

    upper = [place(step.step, step.theta + step.se) for step in trace]
    lower = [place(step.step, step.theta - step.se) for step in trace]
    sheet.path([*upper, *lower[::-1]], "#dbe4ee")
    for theta in range(low, high + 1, math.ceil((high - low) / 8)):
        y = place(0, theta)[1]
        sheet.box(left, y, width, 0.4, RULE)
        sheet.text(left - 6, y + 2.5, str(theta).replace("-", "\u2212"), LABEL, "end")
    for tick in range(0, trace[-1].step + 1, 5 * math.ceil(trace[-1].step / 75)):
        sheet.text(place(tick or 1, low)[0], top + height + 11, str(tick or 1), LABEL, "center")
    if differs_at:
        x = place(differs_at, low)[0]
        sheet.box(x - 0.5, top, 1, height, ALERT)
        sheet.text(x, top - 3, "differs", Style(7.5, ALERT, bold=True), "center")
    points = [place(step.step, step.theta) for step in trace]
    sheet.path([points[0], *points], strong, pen=1.2)
    for (x, y), step in zip(points, trace, strict=True):
        sheet.box(x - 2.6, y - 2.6, 5.2, 5.2, strong, 2.6)
        if not step.score:
            sheet.box(x - 1.6, y - 1.6, 3.2, 3.2, WHITE, 1.6)
    sheet.y = top + height + 14


def _steps(sheet: Sheet, trace: list[Step]) -> None:
    """Two columns of steps, a page's worth at a time."""
    edges, cell, half = (16, 24, 112, 143, 174, 208, 240), Style(7.5), sheet.width / 2 + 8
    rows = [
        [str(step.step), step.item[:16], "" if step.score is None else str(step.score)]
        + [
            f"{x:.2f}".replace("-", "\u2212")
            for x in (step.theta, step.se, step.information, step.best_information)
        ]
        for step in trace
    ]
    while rows:
        sheet.need(70)
        count = min(math.ceil(len(rows) / 2), int(sheet.room - 22) // 10)
        for side in range(2):
            some, rows = rows[:count], rows[count:]
            titles = (
                [["Step", "Item", "Score", "Theta", "Error", "Inform.", "Best"]] if some else []
            )
            for line, row in enumerate(titles + some):
                for at, (edge, text) in enumerate(zip(edges, row, strict=True)):
                    x, y = side * half + edge, sheet.y + 18 + 10 * line
                    sheet.text(x, y, text, cell if line else LABEL, "start" if at == 1 else "end")
        sheet.y += 22 + 10 * count
