"""The command line. Commands import what they need when they run, so that help is instant."""

import gc
import os
import signal
import sys
from typing import Any

import click

from scoring_service import __version__
from scoring_service.cli import (
    adaptive,
    analysis,
    audit,
    equating,
    examples,
    importing,
    items,
    keys,
    overwriting,
    rescore,
    scoring,
    serve,
    standing,
    studies,
    tables,
)
from scoring_service.cli.streams import printable
from scoring_service.errors import InputError


class Commands(click.Group):
    """Turns what stops a command into a plain message and exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message = str(error)
        except BrokenPipeError:
            message = "The output was closed before all of it was written."
        except OSError as error:
            message = f"{error.filename or 'The output'}: {error.strerror or error}."
        except KeyboardInterrupt:
            message = "Interrupted. No output file was left."
        click.echo(printable(message), err=True)
        raise click.exceptions.Exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="scoring-service")
def commands() -> None:
    """Score adaptive tests, explain the scores, and check them.

    Exit status 0: all is well. 1: some record failed, or some verdict is negative.
    2: nothing could be done.
    """


for command in [
    serve.serve,
    scoring.score,
    scoring.table,
    scoring.report,
    audit.audit,
    audit.verify,
    rescore.rescore,
    standing.links,
    standing.reissue,
    standing.withdraw,
    adaptive.simulate,
    adaptive.replay,
    items.items,
    analysis.analyze,
    studies.study,
    keys.keys,
    examples.examples,
    tables.tables,
]:
    commands.add_command(command)
for command in [importing.import_pool, importing.init, equating.equate, equating.link]:
    tables.tables.add_command(command)
overwriting.guard(commands)


def main() -> None:
    # Work is shared out by processes; a numeric library's own threads would only fight them.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    gc.set_threshold(
        100_000
    )  # Records hold no cycles, and searching them took a third of the time.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that partial files go.
    try:
        commands(prog_name="scoring-service")
    finally:
        gc.freeze()  # Nothing need be collected on the way out.
        try:
            sys.stdout.flush()
        except OSError:  # Already reported; Python would otherwise report it again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
