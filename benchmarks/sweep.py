"""Every command and output format, at one size and at ten times that size.

Each runs in this process, so start-up is left out. Its floor is parsing the same records as JSON.
"""

import itertools
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import orjson
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.timing import best, row, shown
from scoring_service import demo_tables
from scoring_service.cli import commands
from scoring_service.trust import links
from scoring_service.trust.keyring import Keyring

SIGNED = "--keys {keys} --public-url https://scores.example.org"
# Each job's larger number of records, and its command. {in} and {results} are its input files.
OF_RECORDS = [
    *((20_000, f"score {{in}} -o {{out}}.{kind}") for kind in ("jsonl", "csv", "parquet")),
    (5000, "score {in} -o {out}.xlsx"),
    (10_000, f"score {{in}} --sign {SIGNED} -o {{out}}.csv"),
    *((10_000, f"table {{in}} -o {{out}}.{kind}") for kind in ("jsonl", "csv")),
    (500, "table {in} -o {out}.pdf"),
    (500, "report {in} -o {out}"),
    (500, f"report {{in}} --results {{results}} {SIGNED} -o {{out}}"),
    (10_000, "replay {in} -o {out}.jsonl"),
    *((300, f"replay {{in}} -o {{out}}.{kind}") for kind in ("pdf", "html")),
    *(
        (300, f"audit {{in}} {{results}} --keys {{keys}} -o {{out}}.{k}")
        for k in ("pdf", "html", "xlsx")
    ),
    (5000, f"links {{in}} {{results}} {SIGNED} -o {{out}}.jsonl"),
    (5000, f"reissue {{in}} {{results}} {SIGNED} -o {{out}}.jsonl"),
    (5000, "rescore {in} --program verbal --results {results} --keys {keys} -o {out}.csv"),
]
OF_SIZE = [
    (20_000, "records", "simulate --program verbal --records {n} -o {out}.jsonl"),
    (5000, "instances", "items generate {model} --count {n} -o {out}.jsonl"),
    (20_000, "items", "tables import {mirt} --format mirt -o {out}.csv"),
    (20_000, "items", "tables init {mirt} --format mirt --length 30 -o {out}"),
    (
        2000,
        "items",
        "tables link {pool} {pool} --method stocking_lord --scaling-constant 1 -o {out}.json",
    ),
    (1000, "items", "tables equate {pool} {pool} --scaling-constant 1 -o {out}.csv"),
    (200, "items", "items attenuate {pool} --covariance medium --scaling-constant 1 -o {out}.csv"),
    (2000, "simulees", "tables calibrate --program verbal --simulees {n} -o {out}.csv"),
    (10_000, "simulees", "study scoring --program verbal --simulees {n} -o {out}"),
]


class Files:
    """Inputs of any size, and a new name for each output."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed, self.keys = folder, seed, folder / "keys.json"
        self._numbers = itertools.count()
        shutil.copytree(demo_tables() / "verbal", folder / "tables/verbal")
        Keyring.new().write(self.keys)
        self.records: list[bytes] = []
        self.results: list[bytes] = []
        self.run("simulate --program verbal --records 20000 --seed {seed} -o {out}.jsonl")
        self.records = (folder / "out-0.jsonl").read_bytes().splitlines(keepends=True)
        self.run(f"score {{in}} --sign {SIGNED} -o {{out}}.jsonl", 10_000)
        self.results = (folder / "out-1.jsonl").read_bytes().splitlines(keepends=True)

    def run(self, command: str, n: int = 0) -> float:
        """The processor time of a command on inputs of that size."""
        names = {"n": n, "seed": self.seed, "keys": self.keys}
        names |= {"out": self.folder / f"out-{next(self._numbers)}"}
        names |= {"model": demo_tables() / "practice/models/mixture.toml"}
        for name, content in self._inputs(n).items():
            if f"{{{name}}}" in command:
                (path := self.folder / name).write_bytes(content())
                names[name] = path
        settings = {"SCORING_TABLES": str(self.folder / "tables")}
        began = time.process_time()
        done = CliRunner().invoke(commands, command.format(**names).split(), env=settings)
        spent = time.process_time() - began
        assert done.exit_code == 0, done.output
        (self.folder / "tables/withdrawn.csv").unlink(missing_ok=True)
        return spent

    def _inputs(self, n: int) -> dict[str, Callable[[], bytes]]:
        items = "".join(f"I{at},{1 + at % 7 / 10},{4 * at / n - 2},0.2,1\n" for at in range(n))
        return {
            "in": lambda: b"".join(self.records[:n]),
            "results": lambda: b"".join(self.results[:n]),
            "mirt": lambda: f'"","a","b","g","u"\n{items}'.encode(),
            "pool": lambda: (
                f"item,a,b,c,d\n{items}".replace(",1\n", "\n").replace(",d", "").encode()
            ),
        }


def sweep(folder: Path, seed: int) -> None:
    files = Files(folder, seed)
    (parsing,) = best(lambda: list(map(orjson.loads, files.records[:1000])))
    jobs = [(n, "records", command) for n, command in OF_RECORDS] + OF_SIZE
    for n, unit, command in jobs:
        files.run(command, n // 10)  # It loads what the command needs.
        small, large = files.run(command, n // 10), files.run(command, n)
        about = f"{n:,} {unit}; {shown(large / n)} each"
        if "{in}" in command:
            about += f", {1000 * large / n / parsing:,.0f} times the floor"
        row(_name_of(command), f"{about}; a tenth as many take {shown(small)}", large)


def signing(folder: Path, seed: int) -> None:
    """Signed work beside its cryptography alone, on messages of the same sizes."""
    files, n = Files(folder, seed), 10_000
    keyring, result = Keyring.read(files.keys), orjson.loads(files.results[0])
    key, message = Ed25519PrivateKey.generate(), result["receipt"].rpartition(".")[0].encode()
    token = result["links"]["page"].rpartition("/")[2]
    facts, signature, public = links.unseal(keyring, token), key.sign(message), key.public_key()
    making, checking = best(
        lambda: (key.sign(message), links.seal(keyring, facts)),
        lambda: (public.verify(signature, message), links.unseal(keyring, token)),
    )

    def least(command: str, count: int) -> float:
        return min(map(partial(files.run, command), [count] * 2)) / count

    scoring = least(f"score {{in}} --sign {SIGNED} -o {{out}}.jsonl", n)
    row("`score --sign`; signing and sealing alone", f"{n:,} records", scoring, making, 0.5)
    auditing = least("audit {in} {results} --keys {keys} -o {out}.jsonl", n)
    row("`audit`; checking those alone", f"{n:,} records", auditing, checking, 0.5)
    reports = (least(f"report {{in}} {more} -o {{out}}", 300) for more in (f"--sign {SIGNED}", ""))
    row("`report --sign`; `report`", "300 records", *reports, 0.8)


def _name_of(command: str) -> str:
    words = [word for word in command.split()[:2] if word.isalpha()]
    words += [option for option in ("--sign", "--results") if option in command]
    suffix = command.rpartition("{out}.")[2] if "{out}." in command else ""
    return f"`{' '.join(words)}`" + f" to {suffix}" * bool(suffix)
