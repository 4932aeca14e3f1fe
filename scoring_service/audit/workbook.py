"""A workbook whose live formulas check each score without any of our code.

Only theta is typed in. From the item parameters and the responses, formulas show that it
solves its equation, and rebuild the reference score, the interpolation and the rounding.
"""

from dataclasses import dataclass
from typing import Any, BinaryIO

import xlsxwriter

from scoring_service.audit import formulas
from scoring_service.audit.auditor import Case
from scoring_service.errors import Fault, InputError
from scoring_service.programs import Program
from scoring_service.programs.items import PoolItem
from scoring_service.programs.rules import EQUATED, FORMULA, MLE

MOST_ROWS = 1_048_576
SOLVED_WITHIN = 1e-6

ABOUT = [
    "How to read this workbook",
    "Scores has a row for each result. Blue cells were typed in by the audit; black cells are "
    "formulas, which your spreadsheet works out itself. Change a blue cell to see them respond.",
    "Items has each record's items, with their parameters and the scores as counted. Reference "
    "has the reference test at each record's theta. Scale has each program's conversion.",
    "For an equated score, theta must make the expected count equal the actual count. For a "
    "maximum-likelihood score, the likelihood's slope must be zero there, or point outward at a "
    "bound; that shows a peak, and the audit's own search shows that it is the highest.",
    "At or below chance there is no theta, and the reference score is the count times the ratio "
    "of the two tests' chance scores. A perfect count equates to a perfect reference score.",
    "Keep this file secure: it holds item parameters and candidates' responses.",
]
COLUMNS = {
    "id": "Record",
    "agrees": "Formulas agree",
    "verdict": "Audit's verdict",
    "claimed": "Score in the result",
    "scaled": "Score rebuilt",
    "method": "Method",
    "raw": "Count",
    "most": "Out of",
    "floor": "Chance count",
    "ceiling": "Ceiling",
    "theta": "Theta",
    "expected": "Expected count at theta",
    "residual": "Equation's residual",
    "solved": "Theta solves it",
    "true_score": "Reference score",
    "row": "Scale row",
    "raw_below": "Raw below",
    "scaled_below": "Scaled below",
    "raw_above": "Raw above",
    "scaled_above": "Scaled above",
    "slope": "Slope",
    "intercept": "Intercept",
    "unrounded": "Unrounded",
    "round_to": "Round to",
    "lowest": "Lowest",
    "highest": "Highest",
    "program": "Program",
    "digest": "Digest",
    "findings": "Findings",
}
LETTER = {name: xlsxwriter.utility.xl_col_to_name(index) for index, name in enumerate(COLUMNS)}


class Formula(str):
    """Only this type is written as a formula, so users' text stays text."""


@dataclass(frozen=True)
class SheetRange:
    """Some consecutive rows of a sheet."""

    sheet: str
    first: int
    last: int

    def __call__(self, column: str) -> str:
        return f"{self.sheet}!${column}${self.first}:${column}${self.last}"

    def sum(self, name: str) -> str:
        return f"SUM({self(formulas.LETTER[name])})"


class Workbook:
    def __init__(self, file: BinaryIO, in_memory: bool = False) -> None:
        self._book = book = xlsxwriter.Workbook(
            file, {"in_memory": in_memory, "constant_memory": not in_memory}
        )
        self._typed = book.add_format({"font_color": "#1f4fbf"})
        heading = book.add_format({"bold": True, "bg_color": "#e8eef5", "text_wrap": True})
        self._next_row: dict[str, int] = {}
        self._scales: dict[str, SheetRange] = {}
        for name, headings in [
            ("Scores", list(COLUMNS.values())),
            ("Items", formulas.HEADINGS),
            ("Reference", formulas.HEADINGS),
            ("Scale", ["Program", "Raw", "Scaled"]),
        ]:
            sheet = book.add_worksheet(name)
            sheet.set_column(0, len(headings) - 1, 12)
            sheet.set_row(0, 32)
            sheet.write_row(0, 0, headings, heading)
            sheet.freeze_panes(1, 1)
            self._next_row[name] = 2
        scores = book.get_worksheet_by_name("Scores")
        scores.set_column(f"{LETTER['method']}:{LETTER['method']}", 24)
        alarm = book.add_format({"bg_color": "#ffdddd", "font_color": "#9c1c1c", "bold": True})
        rule = {"type": "cell", "criteria": "==", "value": '"NO"', "format": alarm}
        scores.conditional_format(1, 1, MOST_ROWS - 1, 1, rule)
        about = book.add_worksheet("About")
        about.set_column(0, 0, 110, book.add_format({"text_wrap": True, "valign": "top"}))
        about.write_column(0, 0, ABOUT)

    def close(self) -> None:
        self._book.close()

    def add_failure(self, record_id: str | None, message: str) -> None:
        self._note(record_id, "NO", "error", message)

    def _note(self, record_id: str | None, agrees: str, verdict: str, message: str) -> None:
        cells = {"id": record_id, "agrees": agrees, "verdict": verdict, "findings": message}
        self._append("Scores", [cells.get(name) for name in COLUMNS])

    def add(self, case: Case) -> None:
        assert case.outcome and case.audit.working
        record, working = case.record, case.audit.working
        program, scale = record.program, record.program.scale
        at = {name: f"{letter}{self._next_row['Scores']}" for name, letter in LETTER.items()}
        pool, counted = program.pool, case.outcome.counted
        counted = counted[counted != pool.blank]
        scored = zip(pool.item_of[counted].tolist(), pool.score_of[counted].tolist(), strict=True)
        given = [(program.scored_items[item], score) for item, score in scored]
        if working.unrounded is None:
            problem = f"A rule decided this result ({', '.join(working.flags)}): there is nothing to rebuild."
            self._note(record.id, "not rebuilt", case.audit.verdict, problem)
            return
        items = self._items("Items", case, given, at["theta"])
        claimed = case.claimed["reported"]
        cells: dict[str, Any] = {
            "id": record.id,
            "verdict": case.audit.verdict,
            "claimed": claimed.get("scaled") if isinstance(claimed, dict) else None,
            "method": working.method,
            "theta": working.theta,
            "slope": working.slope,
            "intercept": working.intercept,
            "round_to": scale.round_to,
            "lowest": max(scale.lowest, -1e99),
            "highest": min(scale.highest, 1e99),
            "program": program.id,
            "digest": program.digest,
            "findings": " ".join(f"({finding.check}) {finding}" for finding in case.audit.findings),
        }
        sums = {name: items.sum(name) for name in ("raw", "most", "floor", "ceiling")}
        live = sums | self._equation(program, items) | self._scaling(case, at)
        live["expected"] = f'IF({at["theta"]}="","",{items.sum("expected")})'
        live["agrees"] = (
            'IF(AND({solved}<>"NO",ABS({scaled}-N({claimed}))<{round_to}/2),"yes","NO")'
        )
        if {"extreme_half_point", "extreme_fraction"} & set(working.flags):
            live["solved"] = '"not rebuilt"'
        if program.method == FORMULA and scale.slope is None:  # Its reference score is typed in.
            cells["true_score"] = working.true_score
            del live["true_score"]
        for flag, end in [("all_right_highest", "{highest}"), ("all_wrong_lowest", "{lowest}")]:
            live["unrounded"] = end if flag in working.flags else live["unrounded"]
        cells |= {name: Formula(text.format(**at)) for name, text in live.items()}
        self._append("Scores", [cells.get(name) for name in COLUMNS])

    def _equation(self, program: Program, items: SheetRange) -> dict[str, str]:
        near = f"ABS(N({{residual}}))<{SOLVED_WITHIN:G}"
        if program.method == EQUATED:
            rootless = "OR({raw}<={floor}+1E-9,{raw}>={ceiling}-1E-9)"
            return {
                "residual": 'IF({theta}="","",{expected}-{raw})',
                "solved": f'IF({{theta}}="",IF({rootless},"no root","NO"),IF({near},"yes","NO"))',
            }
        if program.method == MLE:
            low, high = program.theta_bounds
            outward = f"AND({{theta}}={low},{{residual}}<0),AND({{theta}}={high},{{residual}}>0)"
            return {
                "residual": items.sum("slope"),
                "solved": f'IF(OR({near},{outward}),"yes","NO")',
            }
        return {"solved": '"not rebuilt"'}

    def _scaling(self, case: Case, at: dict[str, str]) -> dict[str, str]:
        program = case.record.program
        live = {
            "scaled": "MIN({highest},MAX({lowest},"
            "ROUND(({unrounded}+SIGN({unrounded})*1E-8)/{round_to},0)*{round_to}))"
        }
        if program.scale.slope is not None:
            ends = "IF({raw}<={floor}+1E-9,{lowest},{highest})"
            if program.method == FORMULA and case.audit.working:
                ends = "{lowest}" if case.audit.working.status == "below_chance" else "{highest}"
            return live | {
                "unrounded": f'IF({{theta}}="",{ends},{{slope}}*{{theta}}+{{intercept}})'
            }

        scored = [(item, None) for item in program.reference_items if item.curve]
        reference = self._items("Reference", case, scored, at["theta"])
        floor, ceiling, most = map(reference.sum, ("floor", "ceiling", "most"))
        below = f"IF({{raw}}=0,0,{{raw}}*{floor}/{{floor}})"
        share = "IF({raw}={most},0,({most}-{raw})/({most}-{ceiling}))"
        rootless = f"IF({{raw}}<={{floor}}+1E-9,{below},{most}-{share}*({most}-{ceiling}))"
        scale = self._scale(program)
        return live | {
            "true_score": f'IF({{theta}}="",{rootless},{reference.sum("expected")})',
            "row": f"MIN(IFERROR(MATCH({{true_score}},{scale('B')},1),1),{scale.last - scale.first})",
            "raw_below": f"INDEX({scale('B')},{{row}})",
            "scaled_below": f"INDEX({scale('C')},{{row}})",
            "raw_above": f"INDEX({scale('B')},{{row}}+1)",
            "scaled_above": f"INDEX({scale('C')},{{row}}+1)",
            "unrounded": "{scaled_below}+({true_score}-{raw_below})"
            "*({scaled_above}-{scaled_below})/({raw_above}-{raw_below})",
        }

    def _items(
        self, sheet: str, case: Case, items: list[tuple[PoolItem, Any]], theta: str
    ) -> SheetRange:
        first, constant = self._next_row[sheet], case.record.program.scaling_constant
        for row, (item, score) in enumerate(items, first):
            typed, live = formulas.item_row(item, score, constant, row, f"N(Scores!{theta})")
            cells = typed | {"record": case.record.id} | {k: Formula(v) for k, v in live.items()}
            self._append(sheet, [cells.get(name) for name in formulas.LETTER])
        return SheetRange(sheet, first, self._next_row[sheet] - 1)

    def _scale(self, program: Program) -> SheetRange:
        if program.digest not in self._scales:
            first = self._next_row["Scale"]
            for pair in zip(program.scale.raw.tolist(), program.scale.scaled.tolist(), strict=True):
                self._append("Scale", [program.id, *pair])
            self._scales[program.digest] = SheetRange("Scale", first, self._next_row["Scale"] - 1)
        return self._scales[program.digest]

    def _append(self, name: str, cells: list[Any]) -> None:
        sheet, row = self._book.get_worksheet_by_name(name), self._next_row[name] - 1
        if row >= MOST_ROWS:
            problem = (
                "There are more records than a workbook has rows for. Audit a sample this way."
            )
            raise InputError(Fault("", problem))
        for column, cell in enumerate(cells):
            if isinstance(cell, Formula):
                sheet.write_formula(row, column, f"={cell}", None, "")
            elif type(cell) in (int, float):
                sheet.write_number(row, column, cell, self._typed)
            elif cell:
                sheet.write_string(row, column, str(cell)[:32_000], self._typed)
        self._next_row[name] += 1
