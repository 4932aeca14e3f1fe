"""tables: check and prepare program folders."""

from pathlib import Path

import click

from scoring_service.cli import options
from scoring_service.cli.streams import printable
from scoring_service.errors import Fault, InputError


@click.group()
def tables() -> None:
    """Check and prepare program folders."""


@tables.command()
@options.tables_option
def check(tables: Path | None) -> None:
    """List every fault in the program folders, by file, row and column."""
    from collections import Counter

    from scoring_service.trust.withdrawals import read_withdrawals

    catalog = options.catalog_at(tables)
    faults: list[Fault] = []
    for step in (catalog.check, lambda: read_withdrawals(catalog.folder)):
        try:
            step()
        except InputError as error:
            faults += error.faults
    if faults:
        click.echo(printable("\n".join(map(str, faults))))
        click.echo(f"{len(faults)} {'fault' if len(faults) == 1 else 'faults'}.", err=True)
        raise click.exceptions.Exit(1)
    for program in catalog.values():
        kinds = Counter(item.model if item.curve else item.status for item in program.items)
        items = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        click.echo(f"{program.id}: ok; items: {items}; {program.method}; {program.digest}")
        for digest, version in catalog.versions(program.id).items():
            if version is not program:
                click.echo(f"  version {version.folder.name}: ok; {digest}")


@tables.command()
def wording() -> None:
    """Print every phrase of the report, to copy under [report.wording] and translate."""
    from importlib import resources

    click.echo(
        (resources.files("scoring_service.programs") / "wording.toml").read_bytes(), nl=False
    )
