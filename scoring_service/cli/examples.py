"""examples: the files that the manual's commands use."""

from pathlib import Path

import click

from scoring_service.errors import Fault, InputError

FOLDERS = ("tables", "examples")


@click.command()
def examples() -> None:
    """Copy the synthetic demo programs and the manual's example files into this folder."""
    import shutil

    from scoring_service.files import new_folder
    from scoring_service.programs import demo_tables

    if existing := [name for name in FOLDERS if Path(name).exists()]:
        raise InputError(Fault(existing[0], "Is here already. Run this in an empty folder."))
    for name in FOLDERS:
        with new_folder(Path(name)) as folder:
            originals = demo_tables().with_name(name)
            shutil.copytree(originals, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    click.echo("Wrote tables/ and examples/. The manual's commands now run here.", err=True)
