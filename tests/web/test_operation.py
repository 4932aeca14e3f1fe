"""Real servers on loopback: their logs and metrics, slow clients, and faults under load."""

import http.client
import json
import os
import re
import signal
import socket
import socketserver
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import product
from pathlib import Path

import pytest

from scoring_service import load_program, score
from tests.support.programs import copies, json_lines, parse_lines
from tests.support.serving import (
    COMMAND,
    bearer,
    behind_nginx,
    free_port,
    needs,
    serving,
    wait_until,
)

pytestmark = pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs Linux")


@pytest.fixture
def replica(tmp_path, tables, keys):
    with ExitStack() as stack:
        options = ["--tables", tables, "--keys", keys, "--public-url", "https://x.example"]
        yield lambda **more: stack.enter_context(serving(tmp_path, *options, **more))


def workers_of(server):
    pid = server.process.pid
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def connection_to(server):
    return closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60))


def logged(server):
    return [json.loads(line) for line in server.log.read_text().splitlines() if line[:1] == "{"]


def test_logs_name_each_request_and_nothing_of_the_candidate(replica, tmp_path, keys, record):
    server, token = replica(), bearer(keys)
    record |= {"id": "secret-id", "candidate": {"name": "Secret Sample"}}
    with behind_nginx(tmp_path, server.port, server.port) as front:
        result = json.loads(front.request("/v1/scores", record, token)[1])
        link = result["links"]["page"].removeprefix("https://x.example")
        paths = [link, link[:-5], f"{link}/none", f"/verify?receipt={result['receipt']}"]
        assert [front.request(path)[0] for path in paths] == [200, 404, 404, 200]
        assert front.request("/v1/scores", record | {"seed": "Secret"}, token)[0] == 422
        endings = [" x HTTP/1.1", " HTTP/9", link * 12 + " HTTP/1.1", " HTTP/1.1\r\nbad header"]
        for port, path, ending in product((server.port, front.port), paths, endings):
            with socket.create_connection(("127.0.0.1", port)) as raw, suppress(OSError):
                raw.sendall(f"GET {path}{ending}\r\nHost: x\r\n\r\n".encode())
                raw.recv(99)
        wait_until(lambda: "Invalid request" in server.log.read_text())
        lines = wait_until(lambda: [one for one in logged(server) if one.get("status") == 422])
        os.killpg(server.process.pid, signal.SIGKILL)
        assert front.request(link)[0] == 502
        wait_until(lambda: '"status":502' in (tmp_path / "access.log").read_text())

    assert lines[0]["route"] == "POST /v1/scores"
    assert lines[0]["request_id"] in (tmp_path / "access.log").read_text()
    everything = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    secrets = ["ecret", link[5:45], result["receipt"][70:110], token["Authorization"][-30:]]
    assert not [secret for secret in secrets if secret in everything]


def test_a_failure_is_logged_by_its_place_and_never_its_text(client, record, monkeypatch, caplog):
    from scoring_service.web.logs import JsonFormatter

    monkeypatch.setattr("scoring_service.web.api.score_records", lambda *_, **__: int("Secret"))
    answer = client.post("/v1/scores", record, headers={"X-Request-ID": 'bad "id"'})

    line = JsonFormatter().format(caplog.records[-1])
    assert (answer.status_code, json.loads(line)["error"]) == (500, "ValueError")
    assert json.loads(line)["request_id"] == answer.headers["X-Request-ID"] != 'bad "id"'
    assert "Secret" not in line + answer.text


def test_requests_that_arrive_together_each_get_their_own_result(replica, keys, demo):
    server, token = replica(), bearer(keys)
    records = parse_lines((demo.folder / "examples/records.jsonl").read_text()) * 5

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda one: server.request("/v1/scores", one, token)[1], records))

    for record, answer in zip(records, answers, strict=True):
        assert score(demo, record).as_dict().items() < json.loads(answer).items()


def test_metrics_count_every_workers_requests(replica, keys, record):
    server = replica(workers=2)
    for _ in range(2):  # Each round has new workers, so four processes take part.
        before = wait_until(lambda: len(workers_of(server)) == 2 and workers_of(server))
        for _ in range(10):
            server.request("/v1/scores", record, bearer(keys))
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: not workers_of(server) & before)  # noqa: B023

    text = server.request("/metrics")[1].decode()

    assert 'scoring_request_seconds_count{route="POST /v1/scores",status="200"} 20.0' in text


def test_slow_and_idle_clients_do_not_hold_the_worker(replica, keys, record):
    server = replica()
    head = f"POST /v1/scores HTTP/1.1\r\nHost: x\r\nAuthorization: {bearer(keys)['Authorization']}"
    with ExitStack() as stack:
        for sent in ["", "GET /hea", f"{head}\r\nContent-Length: 999\r\n\r\n{{"] * 60:
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(
                sent.encode()
            )

        assert server.request("/v1/scores", record, bearer(keys))[0] == 200


def test_an_upload_that_is_cut_off_is_not_taken_as_whole(replica, keys, record):
    body = json_lines(copies(record, 2)).encode()
    with connection_to(replica()) as connection:
        headers = bearer(keys) | {"Content-Length": str(2 * len(body))}
        connection.request("POST", "/v1/scores/batch", body, headers)
        connection.sock.shutdown(socket.SHUT_WR)

        assert connection.getresponse().status == 400


def test_rotating_keeps_who_may_read_the_keyring(cli, keys):
    owner = (10001, 10001) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(keys, *owner)
    keys.chmod(0o644)

    cli("keys", "rotate", "--keys", keys)

    assert (keys.stat().st_uid, keys.stat().st_gid, keys.stat().st_mode & 0o777) == (*owner, 0o640)


def test_nginx_limits_the_rate_of_the_open_routes_alone(replica, tmp_path, keys):
    server = replica()
    with behind_nginx(tmp_path, server.port, server.port) as front:
        wait_until(lambda: 429 in [front.request("/healthz")[0] for _ in range(300)])

        assert front.request("/v1/programs", None, bearer(keys))[0] == 200
        assert front.request("/metrics")[0] == front.request("/metrics/")[0] == 404


def test_what_nginx_itself_refuses_is_a_problem_document(tmp_path):
    with behind_nginx(tmp_path, port := free_port(), port) as front:
        answers = [
            front.request("/v1/scores", "{}"),
            front.request("/verify?receipt=x"),
            front.request("/r/x", "x" * 20_000),
            front.request("/r/" + "x" * 9000),
            front.request("/", None, {"Cookie": "x" * 9000}),
            front.request("/metrics"),
        ]
        in_browser = front.request("/r/x", None, {"Accept": "text/html"})

    assert [status for status, _ in answers] == [502, 502, 413, 414, 400, 404]
    for status, body in answers:
        assert json.loads(body)["status"] == status and json.loads(body)["detail"]
    assert in_browser[0] == 502 and in_browser[1].endswith(b"Try again in a minute.")


class NameServer(socketserver.BaseRequestHandler):
    """Answers every question with one address (RFC 1035, section 4.1)."""

    def handle(self):
        question, connection = self.request
        header = question[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
        answer = bytes.fromhex("c00c 0001 0001 00000001 0004") + socket.inet_aton(
            self.server.answer
        )
        connection.sendto(header + question[12:] + answer, self.client_address)


def test_nginx_finds_a_replica_that_was_made_anew_at_another_address(replica, tmp_path):
    version = subprocess.run([needs("nginx"), "-v"], capture_output=True, text=True).stderr
    if [int(part) for part in re.findall(r"\d+", version)[:3]] < [1, 27, 3]:
        pytest.skip("this nginx is older than 1.27.3, and looks up a name only once")
    server = replica()
    with (
        socketserver.UDPServer(("127.0.0.1", 0), NameServer) as names,
        ThreadPoolExecutor() as pool,
    ):
        names.answer = "127.0.0.2"  # The replica is not there.
        pool.submit(names.serve_forever)
        try:
            with behind_nginx(
                tmp_path, server.port, server.port, name_server=names.server_address[1]
            ) as front:
                assert front.request("/healthz")[0] == 502
                names.answer = "127.0.0.1"

                assert wait_until(lambda: front.request("/healthz")[0] == 200)
        finally:
            names.shutdown()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_batch_in_flight_is_finished_or_plainly_cut_off(replica, keys, record, ending):
    server = replica()
    with connection_to(server) as connection:
        connection.request(
            "POST", "/v1/scores/batch", json_lines(copies(record, 5000)), bearer(keys)
        )
        answer = connection.getresponse()
        assert answer.headers["X-Record-Count"] == "5000"
        if ending == signal.SIGKILL:
            os.killpg(server.process.pid, ending)
            with pytest.raises((http.client.IncompleteRead, ConnectionError)):
                answer.read()
            return
        server.process.send_signal(ending)
        assert len(parse_lines(answer.read().decode())) == 5000
    assert server.process.wait(60) == 0 and "Traceback" not in server.log.read_text()


def test_every_record_is_scored_through_deaths_and_a_rollout(
    cli, replica, tmp_path, tables, keys, record
):
    first, second, token = replica(workers=2), replica(), bearer(keys)
    versions, results, going = [load_program(tables / "demo")], [], [True]

    def scored(front, sent):
        status, body = front.request("/v1/scores", sent, token)
        assert status == 200 or status >= 502
        return status == 200 and json.loads(body)

    def send(front, lane):
        while going:
            sent = record | {"id": f"{lane}-{len(results)}"}
            results.append((sent["id"], wait_until(partial(scored, front, sent))))

    def more_are_scored():
        count = len(results)
        wait_until(lambda: len(results) > count + 40)

    def reload(*servers):
        for server in servers:
            before = workers_of(server)
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda: not workers_of(server) & before)  # noqa: B023
        more_are_scored()

    with behind_nginx(tmp_path, first.port, second.port) as front, ThreadPoolExecutor() as pool:
        lanes = [pool.submit(send, front, lane) for lane in range(3)]
        try:
            more_are_scored()
            os.kill(min(workers_of(first)), signal.SIGKILL)
            more_are_scored()
            os.killpg(first.process.pid, signal.SIGKILL)
            more_are_scored()
            rules = tables / "demo/program.toml"
            rules.write_text(rules.read_text().replace("round_to = 10", "round_to = 1"))
            versions.append(load_program(tables / "demo"))
            cli("keys", "rotate", "--keys", keys)
            first = replica(port=first.port)
            reload(second)
            cli("keys", "activate", "--keys", keys)
            reload(first, second)
        finally:
            going.clear()
        assert [lane.result() for lane in lanes] == [None] * 3

        due = {one.digest: score(one, record).reported.scaled for one in versions}
        assert len(set(due.values())) == 2
        assert {(r["program"]["digest"], r["reported"]["scaled"]) for _, r in results} == set(
            due.items()
        )
        assert all(result["id"] == sent for sent, result in results)
        ends = [results[0][1], results[-1][1]]
        assert len({result["receipt"].split(".")[0] for result in ends}) == 2  # Two keys signed.
        for result in ends:
            assert (
                front.request(result["links"]["page"].removeprefix("https://x.example"))[0] == 200
            )


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_an_idle_connection_does_not_hold_up_a_stop(replica, ending):
    server = replica()
    with connection_to(server) as connection:
        connection.request("GET", "/healthz")
        connection.getresponse().read()

        os.killpg(server.process.pid, ending)

        assert server.process.wait(60) == 0
    assert {line["level"] for line in logged(server)} == {"info"}  # No timeout, and no kill.
    assert "Traceback" not in server.log.read_text()


def test_faulty_tables_are_not_taken_up_on_reload(replica, tables, keys, record):
    server = replica()
    (tables / "demo/pool.csv").write_text("item,a\n")

    server.process.send_signal(signal.SIGHUP)

    wait_until(lambda: "Not reloaded" in server.log.read_text())
    assert server.request("/v1/scores", record, bearer(keys))[0] == 200


@pytest.mark.parametrize("output", ["full disk", "closed pipe", "file too large"])
def test_an_output_that_fails_gives_a_plain_message(tmp_path, record, output):
    (tmp_path / "in.jsonl").write_text(json_lines(copies(record, 300)))
    command = [*COMMAND, "score", "in.jsonl"]
    if output == "file too large":
        command = ["bash", "-c", 'ulimit -f 50; exec "$@" -o out.jsonl', "-", *command]
    reading, writing = os.pipe()
    os.close(reading)
    with Path("/dev/full").open("wb") as full:
        out = full if output == "full disk" else writing
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, cwd=tmp_path, text=True)
    os.close(writing)

    assert done.returncode == 2
    assert re.fullmatch(r".*(No space left|closed|too large).*\n", done.stderr)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]
