"""study: experiments that write tables, figures and a report."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from scoring_service.cli import options
from scoring_service.cli.streams import progress

folder_option = options.output_option("A new folder for the study.", required=True)


@click.group()
def study() -> None:
    """Run an experiment, and write its tables, figures and report."""


@contextmanager
def _running(output: Path, n_parts: int) -> Iterator[Callable[[], None]]:
    with progress("study", n_parts) as advance:
        done = itertools.count(1)
        advance(0, 0)
        yield lambda: advance(count := next(done), count)
    click.echo(f"Open {output / 'report.html'}.", err=True)


@study.command()
@options.program_option
@click.option("--simulees", type=click.IntRange(30, 10**6), default=6000, show_default=True)
@click.option(
    "--mean", type=click.FloatRange(-50, 50), help="Of true theta. By default the prior's."
)
@click.option(
    "--sd", type=click.FloatRange(0.05, 20), help="Of true theta. By default the prior's."
)
@options.seed_option
@folder_option
@options.tables_option
def scoring(
    program_id: str,
    simulees: int,
    mean: float | None,
    sd: float | None,
    seed: int,
    output: Path,
    tables: Path | None,
) -> None:
    """Compare a program's scoring methods on the same simulated responses."""
    from statistics import NormalDist

    from scoring_service.studies.scoring import study_scoring

    program = options.program_in(options.catalog_at(tables), program_id)
    population = NormalDist(program.prior.mean if mean is None else mean, sd or program.prior.sd)
    with _running(output, 3) as advance:
        study_scoring(program, output, seed, simulees, population, advance)


@study.command()
@click.option("--times", type=click.IntRange(1, 500), default=10, show_default=True,
              help="How many times her numbers of simulees to use.")  # fmt: skip
@options.seed_option
@folder_option
def stocking(times: int, seed: int, output: Path) -> None:
    """Repeat Stocking's (1994) study on the six synthetic demo programs."""
    from scoring_service.programs import Catalog, demo_tables
    from scoring_service.studies.stocking import DESIGN, study_stocking

    with _running(output, len(DESIGN)) as advance:
        demos = Catalog(demo_tables())
        programs = {name: options.program_in(demos, name) for name in DESIGN}
        study_stocking(programs, output, seed, times, advance)


@study.command()
@click.option(
    "--simulees",
    type=click.IntRange(2, 10**5),
    default=2000,
    show_default=True,
    help="At each ability.",
)
@options.seed_option
@folder_option
def bejar(simulees: int, seed: int, output: Path) -> None:
    """Repeat the simulation of Bejar et al. (2002) on a synthetic pool."""
    from scoring_service.programs import Catalog, demo_tables
    from scoring_service.studies.bejar import CONDITIONS, study_bejar

    with _running(output, len(CONDITIONS)) as advance:
        study_bejar(
            options.program_in(Catalog(demo_tables()), "bejar"), output, seed, simulees, advance
        )


@study.command()
@click.argument("file", type=options.INPUT)
@click.option(
    "--program", "program_id", metavar="ID", help="To key answers, and for the parents' b."
)
@folder_option
@options.tables_option
def isomorphs(file: Path, program_id: str | None, output: Path, tables: Path | None) -> None:
    """Show how difficulty and time vary within each item model.

    FILE is a table with a row for each response: item, seed, score or answer, and perhaps time.
    """
    from scoring_service.studies.isomorphs import read_responses, study_isomorphs
    from scoring_service.tabular import open_table

    program = options.program_in(options.catalog_at(tables), program_id) if program_id else None
    with _running(output, 1):
        study_isomorphs(
            read_responses(open_table(file, ["item", "seed"]), program), program, output
        )


@study.command()
@click.argument("file", type=options.INPUT)
@click.option("--columns", type=(str, str), metavar="FIRST SECOND", help="The two scores' columns.")
@click.option(
    "--large",
    type=click.FloatRange(0, min_open=True),
    help="A large change. By default half an SD.",
)
@folder_option
def comparability(
    file: Path, columns: tuple[str, str] | None, large: float | None, output: Path
) -> None:
    """Compare the same people's scores on two tests.

    FILE is a table with the column id and a column for each score.
    """
    from scoring_service.studies.comparability import study_comparability
    from scoring_service.tabular import open_table

    with _running(output, 1):
        study_comparability(open_table(file, ["id"]), columns, large, output)
