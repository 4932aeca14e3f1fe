"""Run what the documentation shows."""

import os
import re
import subprocess
import sysconfig

from tests.support.serving import ROOT


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)


def run_shell(script, folder):
    for name in ("examples", "tables"):
        (folder / name).symlink_to(ROOT / name)
    settings = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
