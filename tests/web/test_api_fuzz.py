"""Schemathesis against a served OpenAPI description. FUZZ_ROUNDS makes it search for longer."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

from tests.support.examinations import write_examination
from tests.support.serving import bearer, serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_generated_request_breaks_the_service_or_its_description(tmp_path, tables, keys):
    hooks = tmp_path / "hooks.py"  # Schemathesis has no way of its own to send JSON Lines.
    hooks.write_text(
        "import schemathesis\nschemathesis.serializer.alias('application/x-ndjson', 'text/plain')"
    )
    write_examination(tables)
    with serving(tmp_path, "--tables", tables, "--keys", keys) as server:
        for role, paths in [("scorer", "^(?!/v1/(audits|replays))"), ("auditor", "audits|replays")]:
            done = subprocess.run(
                [
                    *(Path(sysconfig.get_path("scripts"), "schemathesis"), "run"),
                    *(f"{server.url}/openapi.json", "--url", server.url, "--checks", CHECKS),
                    *("-H", f"Authorization: {bearer(keys, role, 3600)['Authorization']}"),
                    *("--include-path-regex", paths, "--seed", "1994"),
                    *("--max-examples", os.environ.get("FUZZ_ROUNDS", "15")),
                    *("--phases", "examples,coverage,fuzzing"),
                ],
                cwd=tmp_path,
                env=os.environ | {"SCHEMATHESIS_HOOKS": str(hooks)},
                capture_output=True,
                text=True,
            )

            assert done.returncode == 0, done.stdout[-6000:]
            print(passed := re.search(r"(\d+) generated, (\d+) passed", done.stdout))
            assert int(passed[2]) > 30
