"""The HTTP service, with one worker. Times are the server's processor time for one request.

The load comes from wrk, on another core where there is one.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import memory, row, shown
from benchmarks.workloads import Workload
from scoring_service import demo_tables
from scoring_service.batch.adaptive import Simulating
from scoring_service.programs import load_program
from scoring_service.trust.keyring import Keyring
from scoring_service.web.responses import CSV, HTML, JSON, PDF, XLSX
from tests.support.serving import Running, bearer, free_port, serving, started

CORES = os.sched_getaffinity(0)  # before the benchmark keeps to one
CONNECTIONS = 16
FORMS = {JSON: "JSON", CSV: "CSV", PDF: "PDF", HTML: "HTML", XLSX: "xlsx"}


@dataclass
class Load:
    requests: int
    seconds: float  # of the worker's processor time, for each request
    latency: str


class Bench(ExitStack):
    def __init__(self, folder: Path, tables: Path) -> None:
        super().__init__()
        if not shutil.which("wrk"):
            sys.exit("The HTTP benchmarks need wrk. Install it, as with `apt install wrk`.")
        self.folder, keys = folder, folder / "keys.json"
        if not keys.exists():
            Keyring.new().write(keys)
        self.headers = bearer(keys, seconds=3600) | {"Content-Type": "application/json"}
        self.ours = self.enter_context(serving(folder, "--keys", keys, "--tables", tables))

    def echo(self) -> Running:
        port = free_port()
        command = [sys.executable, Path(__file__).with_name("echo.py"), port]
        return self.enter_context(started(command, port, self.folder / "echo.log"))

    def load(
        self,
        server: Running,
        path: str,
        body: str = "",
        seconds: int = 2,
        connections: int = CONNECTIONS,
    ) -> Load:
        lines = [f'wrk.headers["{name}"] = "{value}"' for name, value in self.headers.items()]
        lines += ['wrk.method = "POST"', f"wrk.body = [==[{body}]==]"] * bool(body)
        (script := self.folder / "load.lua").write_text("\n".join(lines))
        command = ["taskset", "-c", min(CORES), "wrk", "-t1", "-c", connections, "-d", seconds]
        command += ["--latency", "-s", script, server.url + path]
        before = _busy(server)
        said = subprocess.check_output(list(map(str, command)), text=True)
        assert "Non-2xx" not in said and "Socket errors" not in said, said
        requests = int(re.search(r"(\d+) requests in", said)[1])
        median, tail = (re.search(rf" {share}% +(\S+)", said)[1] for share in (50, 99))
        return Load(requests, (_busy(server) - before) / requests, f"median {median}, 99% {tail}")


def _worker(server: Running) -> int:
    pid = server.process.pid
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def _busy(server: Running) -> float:
    """The worker's processor seconds so far, with those of threads that have ended."""
    fields = Path(f"/proc/{_worker(server)}/stat").read_text().rpartition(")")[2].split()
    user, system = map(int, fields[11:13])
    return (user + system) / os.sysconf("SC_CLK_TCK")


def _memory(server: Running) -> str:
    own = memory(_worker(server), "Private_", "smaps_rollup")
    return f"worker {memory(_worker(server), 'VmRSS'):.0f} MB, {own:.0f} MB its own"


def http(folder: Path, seed: int) -> None:
    lines = Simulating(load_program(demo_tables() / "verbal"), seed, 0, 1)(range(10_000))[
        0
    ].decode()
    record = json.loads(lines.partition("\n")[0])
    with Bench(folder, demo_tables()) as bench:
        ours, echo = bench.ours, bench.echo()

        def beside_echo(path: str, length: int, clients: int = CONNECTIONS) -> Load:
            body = json.dumps(record | {"responses": record["responses"][:length]})
            mine, bare = (bench.load(server, path, body, 2, clients) for server in (ours, echo))
            about = f"{length} items, {clients} at once; {mine.latency}"
            row(f"`POST {path}`; a Flask echo", about, mine.seconds, bare.seconds, 0.5)
            return mine

        beside_echo("/v1/scores", 30)
        single = beside_echo("/v1/scores", 30, clients=1)
        for length in (0, 15, 29):
            beside_echo("/v1/next-item", length)
        before = _busy(ours)
        assert (
            ours.request("/v1/scores/batch", lines, bench.headers)[1].count(b'"receipt"') == 10_000
        )
        each = (_busy(ours) - before) / 10_000
        row(
            "`POST /v1/scores/batch`; `/v1/scores`, 1 at once",
            "a record of 10,000",
            each,
            single.seconds,
            5,
        )


def routes(folder: Path, seed: int) -> None:
    """Every other route and form of answer, for a test and for an examination three times as long."""
    with Bench(folder, demo_tables()) as bench:
        ours, keys = bench.ours, folder / "keys.json"
        scorer, auditor = bench.headers, bench.headers | bearer(keys, "auditor", 3600)
        record = {
            name: json.loads(Simulating(load_program(demo_tables() / name), seed)([0])[0])
            for name in ("verbal", "admission")
        }
        floor = bench.load(bench.echo(), "/v1/scores", json.dumps(record["verbal"]), 1).seconds
        result = {
            name: json.loads(ours.request("/v1/scores", record[name], scorer)[1]) for name in record
        }
        both = {name: {"record": record[name], "result": result[name]} for name in record}
        page = {name: result[name]["links"]["page"].removeprefix(ours.url) for name in record}
        jobs = [
            ("POST /v1/scores", record, scorer, [JSON]),
            ("POST /v1/conversion-tables", record, scorer, [JSON, CSV, PDF]),
            ("POST /v1/reports", record, scorer, [PDF]),
            ("POST /v1/links", both, scorer, [JSON]),
            ("POST /v1/replays", record, auditor, [JSON, HTML, PDF]),
            ("POST /v1/audits", both, auditor, [JSON, PDF, XLSX]),
            ("GET /r/…", page, {}, [HTML]),
            ("GET /r/…/report.pdf", {name: f"{page[name]}/report.pdf" for name in page}, {}, [PDF]),
            (
                "GET /verify",
                {name: f"/verify?receipt={result[name]['receipt']}" for name in page},
                {},
                [HTML],
            ),
        ]
        for route, inputs, headers, media_types in jobs:
            method, path = route.split()
            for media_type in media_types:
                bench.headers = headers | {"Accept": media_type}
                requests = (
                    (path, json.dumps(one)) if method == "POST" else (one, "")
                    for one in inputs.values()
                )
                test, examination = (
                    bench.load(ours, *request, 1, 2).seconds for request in requests
                )
                about = (
                    f"{test / floor:.0f} times an echo; an examination takes {shown(examination)}"
                )
                row(f"`{route}` as {FORMS[media_type]}", about, test)


def large(folder: Path, seed: int) -> None:
    work = Workload(folder / "large", seed, records=1, pool=10_000)
    with Bench(folder, work.tables) as bench:
        load = bench.load(bench.ours, "/v1/scores", json.dumps(work.record(0)))
        row("`POST /v1/scores`", f"pool 10,000; {_memory(bench.ours)}", load.seconds)
    for n in range(100):
        shutil.copytree(demo_tables() / "verbal", folder / f"many/p{n}")
    began = time.perf_counter()
    with Bench(folder, folder / "many") as bench:
        row(
            "`serve`, until ready",
            f"100 programs; {_memory(bench.ours)}",
            time.perf_counter() - began,
        )


def soak(folder: Path, seed: int) -> None:
    body, sent = (demo_tables() / "demo/examples/record.json").read_text(), 0
    with Bench(folder, demo_tables()) as bench:
        for goal in (1000, 100_000, 200_000):
            while sent < goal:
                load = bench.load(bench.ours, "/v1/scores", body, seconds=5)
                sent += load.requests
            row("`POST /v1/scores`", f"after {sent:,}: {_memory(bench.ours)}", load.seconds)
