"""A study's folder: report.html, with each table also as CSV and each figure as PNG."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scoring_service.errors import Fault, InputError
from scoring_service.files import new_folder, replacing
from scoring_service.reports.pages import render
from scoring_service.tabular import csv_text

Rows = Sequence[dict[str, Any]]

# Told apart by people who are color-blind, and by their dashes on paper.
LINES: list[dict[str, Any]] = [
    {"color": color, "linestyle": dashes}
    for color, dashes in [
        ("#1f4e79", "-"),
        ("#d55e00", "--"),
        ("#009e73", "-."),
        ("#7b52a1", ":"),
        ("#56b4e9", "-"),
        ("#b8860b", "--"),
        ("#cc79a7", "-."),
        ("#444444", ":"),
        ("#999999", "-"),
    ]
]
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "text.parse_math": False,  # A title is the user's text.
}


@contextmanager
def figure_at(path: Path, labels: tuple[str, str], titles: Sequence[str]) -> Iterator[list[Axes]]:
    """A panel for each title, with the axes' labels and one legend for them all."""
    if (kind := path.suffix.lower().lstrip(".")) not in ("png", "svg", "pdf"):
        raise InputError(
            Fault(str(path), "Is not a picture's name. End it with .png, .svg or .pdf.")
        )
    across = min(2, len(titles))
    down = math.ceil(len(titles) / across)
    with matplotlib.rc_context(STYLE):
        figure = Figure((8, 1 + (2.4 if across > 1 else 3) * down), layout="constrained")
        panels = [figure.add_subplot(down, across, at + 1, title=t) for at, t in enumerate(titles)]
        yield panels
        figure.supxlabel(labels[0], size=10)
        figure.supylabel(labels[1], size=10)
        handles, names = panels[0].get_legend_handles_labels()
        if names:
            figure.legend(handles, names, loc="outside upper center", ncols=2 + (len(names) != 4))
        with replacing(path) as file:
            figure.savefig(file, format=kind, dpi=130)


class Document:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.parts: list[tuple[str, Any]] = []

    def heading(self, text: str) -> None:
        self.parts.append(("heading", text))

    def say(self, text: str) -> None:
        self.parts.append(("text", text))

    def save(self, name: str, rows: Rows) -> None:
        """A table that is too long for the report, which links to it."""
        columns = list(dict.fromkeys(column for row in rows for column in row))
        cells = [[_plain(row.get(column)) for column in columns] for row in rows]
        (self._folder / f"{name}.csv").write_bytes(csv_text([columns, *cells]).encode())
        self.parts.append(("file", f"{name}.csv"))

    def table(self, name: str, rows: Rows, decimals: int = 3, most: int = 200) -> None:
        columns = list(dict.fromkeys(column for row in rows for column in row))
        cells = [[_shown(row.get(column), decimals) for column in columns] for row in rows[:most]]
        self.parts.append(("table", ([column.replace("_", " ") for column in columns], cells)))
        self.save(name, rows)

    @contextmanager
    def figure(
        self, name: str, caption: str, labels: tuple[str, str], titles: Sequence[str] = ("",)
    ) -> Iterator[list[Axes]]:
        with figure_at(self._folder / f"{name}.png", labels, titles) as panels:
            yield panels
        self.parts.append(("figure", (f"{name}.png", caption)))


@contextmanager
def writing(folder: Path, title: str) -> Iterator[Document]:
    with new_folder(folder) as partial:
        yield (document := Document(partial))
        page = render("study.html", title=title, parts=document.parts)
        (partial / "report.html").write_text(page.html, "utf-8")


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    return value


def _shown(value: Any, decimals: int) -> str:
    if isinstance(value := _plain(value), float):
        return f"{round(value, decimals) + 0.0:.{decimals}f}".replace("-", "\u2212")
    return "" if value is None else str(value)
