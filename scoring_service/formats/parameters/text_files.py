"""The parameter files that BILOG-MG, PARSCALE, flexMIRT and Winsteps write."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.formats.parameters.imported import Choices, Imported, item_row
from scoring_service.tabular import read_text
from scoring_service.tabular.reading import SEPARATORS, cells_in

PARSCALE_GRADED = 3  # its model code
WINSTEPS_UNMEASURED = (-3, -2, -1, 0)  # deleted, without responses, or with an extreme score


@contextmanager
def _at(path: Path, number: int, kind: str) -> Iterator[None]:
    """A line that does not parse is a fault at that line."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, StopIteration, csv.Error) as error:
        said = (
            str(error)
            if isinstance(error, Unsupported)
            else f"Is not as {kind} writes it. Check the format."
        )
        raise InputError(Fault(f"{path}, line {number}", said)) from None


class Unsupported(ValueError):  # noqa: N818
    """A line is sound, but holds what cannot be scored here."""


def _lines(path: Path) -> list[tuple[int, str]]:
    return [
        (number, line)
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if line.strip()
    ]


def _fixed(text: str, width: int, count: int) -> list[float]:
    """Fields of one width, which run together when they are full."""
    return [float(text[at * width : (at + 1) * width]) for at in range(count)]


def read_bilog(path: Path, _: Choices) -> Imported:
    """After four lines: item and subtest, then five parameters, each with its error."""
    pool, subtests = [], set()
    for number, line in _lines(path):
        if number > 4 and not re.fullmatch(r"[\d ]+", line):
            with _at(path, number, "BILOG-MG's .PAR"):
                _intercept, a, b, _loading, c = _fixed(line[16:], 10, 10)[::2]
                pool.append(
                    item_row(line[:8].strip(), "3pl", a=a, b=b, c=c)
                    | {"subtest": line[8:16].strip()}
                )
                subtests.add(pool[-1]["subtest"])
    advice = "Look in the command file: D is 1 if its GLOBAL command says LOGISTIC, and 1.7 if not."
    notes = ["Each subtest has a scale of its own. Keep one to a program."] * (len(subtests) > 1)
    return Imported(pool, None, advice, notes=notes)


def read_parscale(path: Path, choices: Choices) -> Imported:
    """Blocks of items, each followed by its category offsets and their errors."""
    lines = _lines(path)
    groups = [at for at, (_, line) in enumerate(lines) if re.match(r"GROUP +\d+\s*$", line)]
    if len(groups) != 1:
        raise InputError(
            Fault(str(path), "Is not PARSCALE's .PAR for one group. Check the format.")
        )
    header = next((line for number, line in lines if number == 3), "")
    model = choices.polytomous or ("grm" if header[18:23].strip() == str(PARSCALE_GRADED) else None)
    pool: list[dict[str, Any]] = []
    block: list[tuple[str, int, list[float]]] = []
    rest = iter(lines[groups[0] + 1 :])
    for number, line in rest:
        with _at(path, number, "PARSCALE"):
            if re.match(r".{8}[ \d]{4}\d", line) and "." not in line[:13]:
                block.append((line[13:17].strip(), int(line[8:13]), _fixed(line[17:], 10, 6)[::2]))
                continue
            count, offsets = block[0][1], _fixed(line, 10, len(line.rstrip()) // 10)
            while len(offsets) < 2 * count:  # The rest of the offsets, and then their errors.
                more = next(rest)[1]
                offsets += _fixed(more, 10, len(more.rstrip()) // 10)
            pool += [
                _parscale_item(name, values, offsets[:count], model) for name, _, values in block
            ]
            block = []
    if block:
        raise InputError(Fault(str(path), "Ends within a block. Copy the whole file."))
    advice = "Look in the command file: D is SCALE on its CALIB command, and 1.7 if that is absent."
    return Imported(pool, None, f"{advice} The model must be LOGISTIC, not NORMAL.")


def _parscale_item(
    name: str, values: list[float], offsets: list[float], model: str | None
) -> dict[str, Any]:
    a, location, c = values
    if len(offsets) == 2 and not any(offsets):
        return item_row(name, "3pl", a=a, b=location, c=c)
    if not model:
        raise Unsupported(
            "Say whether the command file has GRADED or PARTIAL, with --polytomous grm or gpcm."
        )
    if offsets.pop(-1 if model == "grm" else 0):
        raise Unsupported(f"These offsets do not fit {model}. Correct --polytomous.")
    if len(offsets) == 1:
        return item_row(name, "3pl", a=a, b=location - offsets[0], c=c)
    return item_row(name, model, a=a, steps=[location - offset for offset in offsets])


def read_flexmirt(path: Path, _: Choices) -> Imported:
    """The -prm.txt file: intercepts and slopes, with guessing as a logit."""
    pool, groups = [], set()
    for number, line in _lines(path):
        with _at(path, number, "flexMIRT's -prm.txt"):
            kind, name, *rest = line.strip().split("\t") if "\t" in line else line.split()
            if int(kind) != 1:
                continue
            group, dimensions, model, count = map(int, rest[:4])
            groups.add(group)
            if dimensions != 1 or len(groups) > 1:
                raise Unsupported("Has several dimensions or groups. Keep the rows of one of each.")
            pool.append(_flexmirt_item(name, model, count, list(map(float, rest[4:]))))
    return Imported(pool, 1.0, "flexMIRT's slopes are on the logistic metric.")


def _flexmirt_item(name: str, model: int, count: int, values: list[float]) -> dict[str, Any]:
    if not 2 <= count <= len(values):
        raise ValueError(count)
    if model == 1:
        logit, intercept, a = values
        return item_row(name, "3pl", a=a, b=-intercept / a, c=1 / (1 + math.exp(-logit)))
    if model == 2 and len(values) == count:
        *steps, a = [-intercept / values[-1] for intercept in values[:-1]] + values[-1:]
        return (
            item_row(name, "3pl", a=a, b=steps[0], c=0)
            if count == 2
            else item_row(name, "grm", a=a, steps=steps)
        )
    # The nominal model of Thissen, Cai and Bock (2010), where it is the partial credit one.
    scoring, (a, contrast), gamma = values[:count], values[count : count + 2], values[count + 2 :]
    if (
        model != 3
        or scoring != [0, 1] + [0] * (count - 2)
        or contrast not in (0, 1)
        or len(gamma) != count - 1
    ):
        raise Unsupported(
            f"Item {quoted(name)} is not 3PL, graded or partial credit. Leave it out."
        )
    intercepts = [0.0, *gamma]
    if contrast == 0:  # A line, then sine waves.
        waves = list(enumerate(gamma[1:], 1))
        intercepts = [
            gamma[0] * k + sum(g * math.sin(math.pi * j * k / (count - 1)) for j, g in waves)
            for k in range(count)
        ]
    return item_row(
        name, "gpcm", a=a, steps=[(before - after) / a for before, after in pairwise(intercepts)]
    )


def read_winsteps(path: Path, _: Choices) -> Imported:
    """IFILE, as text or CSV, with its headings."""
    pool, notes = [], []
    names: list[str] = []
    separator = ""  # none where the columns are aligned with spaces
    for number, line in _lines(path):
        with _at(path, number, "Winsteps's IFILE, with its headings,"):
            text = line.lstrip("; ")
            if not names:
                separator = max(SEPARATORS, key=text.count) if len(cells_in(text)) > 2 else ""
            cells = (
                next(csv.reader([text], delimiter=separator, skipinitialspace=True), [""])
                if separator
                else text.split(None, len(names) - 1)
            )
            words = [word.strip('"; ') for word in cells] or [""]
            if not names and "MEASURE" in words:
                names = words
            if not words[0].isdecimal():
                continue
            row = dict(zip(names, words, strict=False))
            name = row.get("NAME") or row["ENTRY"]
            row = {column: cell.replace(",", ".") for column, cell in row.items()}
            status = float(row.get("ST") or row.get("STATUS") or 1)
            if float(row.get("SCORE", 0)) > float(row.get("COUNT", math.inf)):
                raise Unsupported(
                    f"Item {quoted(name)} is polytomous, and IFILE lacks its steps. Write pool.csv from SFILE."
                )
            if line.startswith(";") or status in WINSTEPS_UNMEASURED:
                pool.append({"item": name, "model": "1pl", "status": "voided"})
                notes.append(f"Item {quoted(name)} has no estimated measure, so it is voided.")
            else:
                pool.append(item_row(name, "1pl", a=1, b=float(row["MEASURE"]), c=0))
    advice = "Rasch measures are in logits, unless the control file sets USCALE or UMEAN."
    return Imported(
        pool, 1.0, advice, notes=[*notes, "IFILE is right for right/wrong items alone."]
    )
