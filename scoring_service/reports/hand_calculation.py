"""The sum that a candidate can repeat on a calculator, and get the printed score."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal

from scoring_service.reports.facts import Facts

AT_ENDS = {"all_right_highest", "all_wrong_lowest"}


@dataclass(frozen=True)
class HandCalculation:
    figure: Decimal  # the reference score, theta, or the sections' sum or mean, as printed
    constants: list[Decimal]  # the scale's two rows, or its slope and intercept, as printed
    unrounded: Decimal  # exactly what the printed figures give
    rounded: Decimal

    def cut_off(self, decimals: int) -> tuple[Decimal, bool]:
        """`unrounded` cut short, which cannot cross a half as rounding could; and if it was."""
        shown = _to_places(self.unrounded, decimals, ROUND_DOWN)
        return shown, shown != self.unrounded


def exact(value: float) -> Decimal:
    """A number as it was written."""
    return Decimal(repr(value))


def hand_calculation_of(facts: Facts) -> HandCalculation | None:
    """With the fewest decimals that lead to the score. None where there is no sum."""
    if facts.figure is None or facts.scaled is None or AT_ENDS & set(facts.flags):
        return None
    scaled = exact(facts.scaled)
    for calculation in _attempts(facts, exact(facts.figure)):
        rounded = calculation.rounded
        if "raised_to_lowest" in facts.flags:
            holds = rounded < scaled
        elif "lowered_to_highest" in facts.flags:
            holds = rounded > scaled
        else:
            holds = rounded == scaled
        if holds:
            break
    return calculation


def _attempts(facts: Facts, figure: Decimal) -> Iterator[HandCalculation]:
    line = [] if facts.slope is None else [facts.slope, facts.intercept or 0.0]
    constants = list(map(exact, facts.segment or line))
    fewest = 4 if facts.sections else 3 if line else 2  # A mean such as 6.125 is shown whole.
    for places in range(fewest, 9):
        short = [_to_places(value, places + 2, ROUND_HALF_UP) for value in constants]
        usable = not facts.segment or short[0] != short[2]
        yield _calculate(
            facts, _to_places(figure, places, ROUND_HALF_UP), short if usable else constants
        )
    # On an exact half, the nearest decimal can lie on the wrong side however long it is.
    for places in range(4, 13) if facts.sections else range(12, 3, -1):
        for direction in (ROUND_CEILING, ROUND_FLOOR):
            yield _calculate(facts, _to_places(figure, places, direction), constants)


def _calculate(facts: Facts, figure: Decimal, constants: list[Decimal]) -> HandCalculation:
    unrounded = figure
    if facts.segment:
        raw, scaled, next_raw, next_scaled = constants
        unrounded = scaled + (figure - raw) * (next_scaled - scaled) / (next_raw - raw)
    elif constants:
        unrounded = constants[0] * figure + constants[1]
    step = exact(facts.round_to)
    rounded = (unrounded / step).to_integral_value(ROUND_HALF_UP) * step
    return HandCalculation(figure, constants, unrounded, rounded)


def _to_places(value: Decimal, places: int, rounding: str) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), rounding)
