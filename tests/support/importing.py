"""Run the importers on small synthetic files."""

import csv


class Importer:
    """`tables import` and `tables init` on one file, whose text each call gives."""

    def __init__(self, cli, folder):
        self.cli, self.folder = cli, folder

    def file(self, text, name="file"):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def run(self, kind, text, *options, status=0):
        arguments = [self.file(text), "--format", kind, *options]
        return self.cli("tables", "import", *arguments, status=status)

    def rows(self, kind, text, *options):
        return list(csv.DictReader(self.run(kind, text, *options).stdout.splitlines()))

    def lines(self, kind, text, *options):
        """Each row of the pool as its filled cells, joined by commas."""
        return [
            ",".join(cell.removesuffix(".0") for cell in row.values() if cell)
            for row in self.rows(kind, text, *options)
        ]

    def init(self, kind, text, *options, status=0):
        """The messages. The program, if one is made, is in the folder `program`."""
        arguments = [self.file(text), "--format", kind, *options, "-o", self.folder / "program"]
        messages = self.cli("tables", "init", *arguments, status=status).stderr
        assert (self.folder / "program").exists() == (status == 0)
        return messages

    def refusal(self, kind, text, *options):
        return self.init(kind, text, *options, status=2)


def bilog(*subtests, n_items=None, drift=0):
    """A .PAR file with an item for each of these subtests' names."""
    sizes = "".join(f"{subtests.count(name):4}" for name in dict.fromkeys(subtests))
    values = [201, 0, 2, 0, -100.5, 0, 0, 0, 0.25, 0, drift, 0]
    fields = "".join(f"{value:10.5f}" for value in values)
    items = [f"ITEM {number:<3}{name:8}{fields}" for number, name in enumerate(subtests, 1)]
    return "\n".join(["", "", f"{len(set(subtests)):4}{n_items or len(items):4}", sizes, *items])


PARSCALE = """Title
Second title
TEST        2    3    {code}    0    1
    1    2
GROUP 01
FIRST       20001   1.50000   0.10000 -10.25000   0.10000   0.20000   0.01000
   0.00000   0.00000
   0.00000   0.00000
SECOND      30002   0.80000   0.10000   0.50000   0.10000   0.00000   0.00000
SECOND      30003   0.90000   0.10000   1.00000   0.10000   0.00000   0.00000
{offsets}
   0.01000   0.01000   0.00000
"""
PARSCALE_GRADED = PARSCALE.format(code=3, offsets="   0.75000  -0.75000   0.00000")
PARSCALE_PARTIAL = PARSCALE.format(code=7, offsets="   0.00000   0.75000  -0.75000")


def winsteps(*changes, without=()):
    """An IFILE of three right/wrong items, with other cells for the first, second and third."""
    shared = {"ST": 1, "COUNT": 400, "MODLSE": ".13", "IN.MSQ": "1.00", "WEIGHT": "1.00"}
    shared |= {"RMSR": ".40", "G": 1, "M": "R", "R": "."}
    rows = [
        {"ENTRY": entry, "MEASURE": measure, "SCORE": score} | shared | {"NAME": name} | change
        for entry, measure, score, name, change in zip(
            [1, 2, 3],
            ["-.90", ".00", ".90"],
            [270, 200, 130],
            "ABC",
            [*changes, {}, {}, {}],
            strict=False,
        )
    ]
    headings = [heading for heading in rows[0] if heading not in without]
    lines = [" ".join(f"{row[heading]:>6}" for heading in headings) for row in rows]
    return "\n".join(["; ITEM  Sample", ";" + " ".join(headings), *lines]) + "\n"
