"""Rules that are each valid, but cannot hold together or with the program's files."""

from collections.abc import Iterator
from pathlib import Path

from scoring_service.errors import Fault, quoted, suggestion
from scoring_service.programs.conditions import items_where
from scoring_service.programs.items import ItemFile, ItemStatus
from scoring_service.programs.rules import (
    EAP,
    EAP_SUM,
    EQUATINGS,
    FORMULA,
    MAP,
    MLE,
    WLE,
    Rules,
)
from scoring_service.schemas import key_place
from scoring_service.tabular.reading import column_name

LONGEST_SUMMED = 500
LONGEST_PRACTICE = 60
MOST_SUBSCORES = 50

Found = Iterator[tuple[str, str]]  # a key of program.toml, and what is wrong with it


def conflicts(
    folder: Path, rules: Rules, pool: ItemFile | None, reference: ItemFile | None
) -> list[Fault]:
    """Of the rules that were read without fault."""
    found = list(_stopping(rules))
    if pool:
        found += _with_pool(rules, pool, {path.stem.casefold() for path in folder.glob("models/*")})
    faults = []
    if {"scale", "scoring", "subscores"} <= rules.keys():
        scoring = rules["scoring"]
        methods = {scoring["method"], *scoring["also"], rules["subscores"].get("method")}
        found += [*_with_method(rules, methods), *_with_scale(folder, rules, methods)]
        if not (folder / "reference.csv").exists() and "slope" not in rules["scale"]:
            message = "Is missing. Add the reference test, or declare [scale] slope and intercept."
            faults.append(Fault(str(folder / "reference.csv"), message))
        for file in filter(None, [pool, reference] if FORMULA in methods else []):
            faults += _without_options(file)
    return [Fault(key_place(folder / "program.toml", key), said) for key, said in found] + faults


def _stopping(rules: Rules) -> Found:
    cat = rules.get("cat", {})
    for key in ("stop_at_se", "stop_at_confidence"):
        if key in cat and len(set(rules.get("length", (0, 1)))) == 1:
            yield f"cat.{key}", "Cannot stop a test of fixed length. Write length = [least, most]."
    has_cut = any("start" in level for level in rules.get("levels", [{"start": 0}]))
    if "stop_at_confidence" in cat and not has_cut:
        yield "cat.stop_at_confidence", "Needs a cut to be confident about. Add [[levels]]."


def _with_pool(rules: Rules, pool: ItemFile, models: set[str]) -> Found:
    n_items = sum(item.status is not ItemStatus.PRETEST for item in pool.items)
    if n_items < rules.get("length", [0])[0] and not models:
        yield "length", f"Is more than the {n_items} items in pool.csv. Lower it, or add items."
    if rules.get("practice"):
        plain = [
            i.id
            for i in pool.items
            if i.status is ItemStatus.OPERATIONAL and i.id.casefold() not in models
        ]
        if plain:
            yield (
                "practice",
                f"Item {quoted(plain[0])} has no model, so there is nothing to show. Add one.",
            )
        if rules.get("length", [0])[-1] > LONGEST_PRACTICE:
            yield "length", f"A practice test has at most {LONGEST_PRACTICE} items. Lower it."
    for where in rules.get("scoring", {}).get("least_answered_where", {}):
        try:
            if not items_where(where, pool.items).any():
                raise ValueError(f"{quoted(where)} fits no item in the pool. Correct it.")
        except ValueError as error:
            yield "scoring.least_answered_where", str(error)
    if column := column_name(rules.get("subscores", {}).get("column", "")):
        labels = {label.casefold() for item in pool.items for label in item.labels(column)}
        if column not in pool.columns:
            yield "subscores.column", f"Is not in pool.csv. {suggestion(column, pool.columns)}"
        elif not 1 <= len(labels) <= MOST_SUBSCORES or "overall" in labels:
            yield "subscores.column", f"Needs 1 to {MOST_SUBSCORES} values, none of them 'overall'."


def _with_method(rules: Rules, methods: set[str]) -> Found:
    scoring, prior = rules["scoring"], rules["scoring"]["prior"]
    method = scoring["method"]
    if ("points" in prior) != ("range" in prior):
        yield "scoring.prior", "Needs both points and range, or neither."
    elif "points" in prior and not methods & {EAP, EAP_SUM}:
        yield "scoring.prior.points", "Applies to eap and eap_sum alone. Use one, or remove it."
    if EAP_SUM in methods and rules.get("length", [0])[-1] > LONGEST_SUMMED:
        yield "length", f"eap_sum takes at most {LONGEST_SUMMED} items. Use eap."
    if scoring["extremes"] == "half_point" and method != MLE:
        yield "scoring.extremes", f"half_point applies to mle, not to {method}. Remove it."
    for key, default in [("se_items", "counted"), ("se_at", "estimate"), ("largest_se", None)]:
        if scoring.get(key, default) != default and method not in (MLE, WLE, MAP):
            yield f"scoring.{key}", f"Applies to mle, wle and map, not to {method}. Remove it."
    if scoring["omitted"] == "ignored" and method == FORMULA:
        yield "scoring.omitted", "A formula score already gives an omission 0. Remove this."
    if "score_if_too_few" in scoring and not (
        scoring.get("least_answered") or scoring["least_answered_where"]
    ):
        yield "scoring.score_if_too_few", "Never applies. Set least_answered, or remove it."
    if scoring.get("least_answered", 0) > rules.get("length", [10**6])[-1]:
        yield "scoring.least_answered", "Is more than a test's length. Lower it."


def _with_scale(folder: Path, rules: Rules, methods: set[str]) -> Found:
    scale, scoring = rules["scale"], rules["scoring"]
    if "slope" not in scale:
        return
    if (folder / "scale.csv").exists():
        yield "scale.slope", "Declares a second scale beside scale.csv. Keep one of them."
    for method in sorted(methods.intersection(EQUATINGS)):
        if not (folder / "reference.csv").exists():
            yield "scoring.method", f'{method} needs reference.csv. Add it, or set method = "mle".'
    needs = {"lowest": "", "highest": ""}
    if scoring["unfinished"] == "lowest_score":
        needs["lowest"] = "The rule for unfinished tests gives this score."
    if scoring["extremes"] == "scale_ends":
        needs = dict.fromkeys(needs, "The rule for extremes gives this score.")
    if scoring["method"] in EQUATINGS:
        needs = dict.fromkeys(
            needs, "Raw scores at the ends have no theta, so they need this score."
        )
    if "se_at" in scoring and scoring["se_at"] != "estimate" and not scale.keys() & needs.keys():
        yield "scoring.se_at", "Never applies. Give the scale its lowest and highest, or remove it."
    for end, why in needs.items():
        if why and end not in scale:
            yield f"scale.{end}", f"Is missing. {why}"


def _without_options(file: ItemFile) -> list[Fault]:
    if "options" not in file.columns:
        return [Fault(file.name, f"Has no column 'options', which {FORMULA} needs. Add it.")]
    return [
        Fault(
            f"{file.name}, row {item.row}, column options",
            f"Item {quoted(item.id)} is not a right/wrong item with 2 or more options, which "
            f"{FORMULA} needs. Correct it, or use another method.",
        )
        for item in file.items
        if item.curve and not item.options
    ]
