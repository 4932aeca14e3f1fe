"""The rules that only shadow tests can keep, and the settings that do not go with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from scoring_service.arrays import Ints, frozen
from scoring_service.errors import Fault, quoted, suggestion
from scoring_service.programs.blueprint import ALL_OR_NONE, Blueprint
from scoring_service.programs.conditions import Cell
from scoring_service.programs.conflicts import Found
from scoring_service.programs.items import ItemFile, ItemStatus, PoolItem
from scoring_service.programs.program import Program
from scoring_service.programs.rules import SHADOW, CatRules, ProgramRules
from scoring_service.schemas import key_place
from scoring_service.tabular.reading import column_name

NEEDS_SHADOW = f'Only shadow tests keep this rule. Set selection = "{SHADOW}" under [cat]'


def places_in_order(program: Program) -> Ints:
    """Each item's place by `order_by`, from 0. Without that key, all have the same place."""
    return _places(_cells_to_order(program.cat.order_by, program.items, program.blueprint))


def _cells_to_order(
    order_by: str | None, items: Sequence[PoolItem], blueprint: Blueprint
) -> list[Cell]:
    """An item that has no such cell takes its stimulus's."""
    column, names = column_name(order_by or ""), blueprint.stimuli.names
    inherited = [blueprint.stimulus_cells.get(name, {}).get(column, "") for name in (*names, "")]
    return [
        item.cells.get(column, inherited[stimulus])
        for item, stimulus in zip(items, blueprint.stimuli.of_item.tolist(), strict=True)
    ]


def _places(cells: list[Cell]) -> Ints:
    """Numbers rise, text follows in alphabetical order, and empty cells come last."""
    keys = [
        (1 if cell else 2, 0.0, cell.casefold()) if isinstance(cell, str) else (0, cell, "")
        for cell in cells
    ]
    place_of = {key: place for place, key in enumerate(sorted(set(keys)))}
    return frozen(np.array([place_of[key] for key in keys], np.intp))


def shadow_conflicts(
    folder: Path, rules: ProgramRules, pool: ItemFile | None, blueprint: Blueprint | None
) -> list[Fault]:
    """Of the rules and files that were read without fault."""
    if not (cat := rules.cat):
        return []
    found = list(_settings(cat))
    if cat.order_by and pool and blueprint:
        found += _order(cat.order_by, pool, blueprint)
    faults = [Fault(key_place(folder / "program.toml", key), text) for key, text in found]
    return faults + list(_all_or_none(rules, cat, blueprint) if blueprint else ())


def _settings(cat: CatRules) -> Found:
    if cat.selection != SHADOW:
        if cat.order_by:
            yield "cat.order_by", f"{NEEDS_SHADOW}, or remove this key."
        return
    if cat.information_weight != CatRules.information_weight:
        problem = "Never applies, since a shadow test trades no constraint for information."
        yield "cat.information_weight", f"{problem} Remove it."
    if cat.randomesque != CatRules.randomesque:
        problem = "Would only shuffle a shadow test, whose best items would all be given anyway."
        yield "cat.randomesque", f"{problem} Remove it, and set max_exposure."


def _order(order_by: str, pool: ItemFile, blueprint: Blueprint) -> Found:
    cells = _cells_to_order(order_by, pool.items, blueprint)
    if all(cell == "" for cell in cells):
        described = [name for row in blueprint.stimulus_cells.values() for name in row]
        hint = suggestion(order_by, list(dict.fromkeys([*pool.columns, *described])))
        yield "cat.order_by", f"No item or stimulus has a value for {quoted(order_by)}. {hint}"
        return
    places = _places(cells)
    is_operational = np.array([item.status is ItemStatus.OPERATIONAL for item in pool.items])
    for kind, groups in ("stimulus", blueprint.stimuli), ("block", blueprint.blocks):
        for group, name in enumerate(groups.names):
            if len(set(places[is_operational & (groups.of_item == group)])) > 1:
                problem = f"The items of the {kind} {quoted(name)} differ in {quoted(order_by)}"
                remedy = f"Give each {kind} one value, or remove this key."
                yield "cat.order_by", f"{problem}, yet must be given together. {remedy}"
                return


def _all_or_none(rules: ProgramRules, cat: CatRules, blueprint: Blueprint) -> Iterator[Fault]:
    for constraint in blueprint.constraints:
        if constraint.counts not in ALL_OR_NONE:
            continue
        if constraint.declared_bounds != (0, None):
            problem = f"{constraint.counts} takes no min or max. Leave both empty."
        elif cat.selection != SHADOW:
            problem = f"{NEEDS_SHADOW}, or delete the row."
        elif rules.length and rules.length[0] < rules.length[1]:
            problem = (
                f"{constraint.counts} needs a test of fixed length, since one that varies could "
                "stop halfway through them. Make the items one stimulus with a min, or fix the length."
            )
        else:
            continue
        yield Fault(constraint.place, problem)
