"""Keys of [cat] that are each valid, but cannot hold together or with the program's files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scoring_service.errors import Fault, quoted
from scoring_service.programs.blueprint import Blueprint
from scoring_service.programs.conflicts import Found
from scoring_service.programs.items import ItemFile, ItemStatus, PoolItem
from scoring_service.programs.rules import (
    EQUATINGS,
    FORMULA,
    MAP,
    MLE,
    POSTERIOR_WEIGHTED,
    WEIGHTED_DEVIATIONS,
    WLE,
    CatRules,
    ProgramRules,
)
from scoring_service.schemas import key_place

STOPPING_KEYS = ("stop_at_se", "stop_at_se_change", "stop_at_confidence")


def design_conflicts(
    folder: Path, rules: ProgramRules, pool: ItemFile | None, blueprint: Blueprint | None
) -> list[Fault]:
    """Of the rules and files that were read without fault."""
    if not (cat := rules.cat):
        return []
    found = [*_stopping(rules, cat), *_selection(folder, cat, blueprint)]
    if cat.pretest_items and pool:
        found += _pretest(rules, cat.pretest_items, pool)
    faults = [Fault(key_place(folder / "program.toml", key), text) for key, text in found]
    is_variable = rules.length and rules.length[0] < rules.length[1]
    if blueprint and is_variable and cat.selection == WEIGHTED_DEVIATIONS:
        faults += _shares_of_one_block(blueprint)
    return faults


def _shares_of_one_block(blueprint: Blueprint) -> Iterator[Fault]:
    """A block is left for good, so its count cannot follow a length that is still to be decided."""
    blocks = blueprint.blocks
    for constraint in (one for one in blueprint.constraints if one.low_share > 0):
        (block, *others) = np.unique(blocks.of_item[constraint.members])
        if not others and block < len(blocks.names) and (blocks.of_item != block).any():
            problem = (
                f"All its items are in the block {quoted(blocks.names[block])}, whose share cannot be "
                "kept while the test's length is open."
            )
            yield Fault(constraint.place, f"{problem} Give counts, or a fixed length.")


def _stopping(rules: ProgramRules, cat: CatRules) -> Found:
    is_fixed = rules.length and rules.length[0] == rules.length[1]
    for key in STOPPING_KEYS:
        if getattr(cat, key) and is_fixed:
            yield f"cat.{key}", "Cannot stop a test of fixed length. Write length = [least, most]."
    lacks_cut = rules.levels is not None and all(level.start is None for level in rules.levels)
    if cat.stop_at_confidence and lacks_cut:
        yield "cat.stop_at_confidence", "Needs a cut to be confident about. Add [[levels]]."
    is_capped = cat.interim in (MLE, WLE, MAP) and rules.scoring and rules.scoring.largest_se
    if cat.stop_at_se_change and (is_capped or cat.interim in EQUATINGS):
        why = "at largest_se" if is_capped else "at or below chance"
        problem = f"Would stop a test {why}, where the error of {cat.interim} cannot change."
        yield "cat.stop_at_se_change", f"{problem} Use another interim method, or remove it."


def _selection(folder: Path, cat: CatRules, blueprint: Blueprint | None) -> Found:
    if cat.interim == FORMULA and not (folder / "reference.csv").exists():
        yield "cat.interim", f"{FORMULA} needs reference.csv. Add it, or use another method."
    if cat.criterion == POSTERIOR_WEIGHTED and cat.start_theta is not None:
        problem = f"Never applies, since {POSTERIOR_WEIGHTED} starts from the whole prior."
        yield "cat.start_theta", f"{problem} Remove it."
    shares = [c.name for c in blueprint.constraints if c.has_share] if blueprint else []
    if shares and cat.selection == "max_information":
        problem = f"max_information would not keep the share of constraint {quoted(shares[0])}."
        yield "cat.selection", f"{problem} Remove this key."


def _pretest(rules: ProgramRules, n_wanted: int, pool: ItemFile) -> Found:
    key = "cat.pretest_items"
    pretest = [item for item in pool.items if item.status is ItemStatus.PRETEST]
    operational = [item for item in pool.items if item.status is ItemStatus.OPERATIONAL]
    if len(pretest) < n_wanted:
        problem = f"Is more than the {len(pretest)} items with the status pretest in pool.csv."
        yield key, f"{problem} Lower it, or add items."
    if grouped := [item.id for item in pretest if not _stands_alone(item)]:
        problem = f"Pretest item {quoted(grouped[0])} has a stimulus or a block."
        yield (
            key,
            f"{problem} The engine places only items that stand alone. Take it out of the pool.",
        )
    elif not any(map(_stands_alone, operational)):
        problem = (
            "Every operational item has a stimulus or a block, so pretest items would stand out."
        )
        yield key, f"{problem} Remove this key."
    if rules.practice:
        yield key, "A practice test has no pretest items. Remove this key."


def _stands_alone(item: PoolItem) -> bool:
    return "stimulus" not in item.cells and "block" not in item.cells
