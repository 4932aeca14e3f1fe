"""Options that several commands share, and the objects that they name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scoring_service.errors import Fault, InputError, quoted, suggestion

if TYPE_CHECKING:
    from scoring_service.audit.auditor import Auditor
    from scoring_service.batch.running import Where
    from scoring_service.formats.records.entries import Reading
    from scoring_service.programs import Catalog, Program
    from scoring_service.trust.keyring import Keyring
    from scoring_service.trust.receipts import PublicKeys
    from scoring_service.trust.withdrawals import Withdrawals

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

RECORDS = click.Path(exists=True, allow_dash=True, path_type=Path)  # A folder holds XML files.
PATH = click.Path(path_type=Path)
OUTPUT = click.Path(path_type=Path)  # `overwriting` guards the options of this type.
INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)

tables_option = click.option(
    "--tables",
    type=PATH,
    envvar="SCORING_TABLES",
    show_envvar=True,
    metavar="DIR",
    help="The folder of programs. By default, the demo programs.",
)
keys_option = click.option(
    "--keys",
    type=PATH,
    envvar="SCORING_KEYS",
    show_envvar=True,
    metavar="FILE",
    help="The keyring. By default, the one in your configuration folder.",
)
program_option = click.option("--program", "program_id", required=True, metavar="ID")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=1, show_default=True, metavar="S"
)
public_url_option = click.option(
    "--public-url",
    envvar="SCORING_PUBLIC_URL",
    show_envvar=True,
    default="",
    metavar="URL",
    help="The service's address as candidates reach it, for links and QR codes.",
)


def output_option(about: str, required: bool = False) -> Decorator:
    return click.option("-o", "--output", type=OUTPUT, required=required, metavar="OUT", help=about)


def constant_option(required: bool) -> Decorator:
    about = "The D that the calibration used, usually 1 or 1.7."
    kind = click.FloatRange(0.1, 10)
    return click.option(
        "--scaling-constant", "constant", type=kind, required=required, metavar="D", help=about
    )


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


reading_options = together(
    tables_option,
    click.option("--program", "only", metavar="ID", help="The program, if the file names none."),
    click.option(
        "--dot", type=click.Choice(["omitted", "not-given"]), help="What a cell of '.' means."
    ),
    click.option(
        "--blank", type=click.Choice(["omitted", "not-given"]), help="What an empty cell means."
    ),
    click.option("--encoding", metavar="NAME", help="Such as cp1250 or shift_jis."),
    click.option(
        "--cells",
        type=click.Choice(["scores", "answers"]),
        help="What numbers in a wide table are, where the keys are numbers too.",
    ),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date like 03/11/26."
    ),
    click.option(
        "--id-column",
        default="id",
        metavar="COLUMN",
        help="The column of records' ids, if not 'id'.",
    ),
    click.option(
        "--name-column",
        "name_columns",
        multiple=True,
        metavar="COLUMN",
        help="The column of candidates' names. Repeat it for each part of a name, in order.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="The sheet, where a workbook has several with records."
    ),
    click.option(
        "--forms", type=INPUT, help="A table of each form's items by position, for answer strings."
    ),
    click.option(
        "--carry",
        multiple=True,
        metavar="COLUMN",
        help="A column of yours that looks like an item.",
    ),
)
running_options = together(
    click.option(
        "--workers",
        type=click.IntRange(0, 1024),
        default=1,
        metavar="N",
        help="Processes; 0 is one for each processor.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster."),
)
signing_options = together(
    click.option("--sign", is_flag=True, help="Add a signed receipt, and the candidate's links."),
    keys_option,
    public_url_option,
)


def catalog_at(tables: Path | None) -> "Catalog":
    from scoring_service.programs import Catalog

    return Catalog(tables_folder(tables))


def tables_folder(tables: Path | None) -> Path:
    """The folder that was named or else the demos, unless they could pass for the user's own."""
    import filecmp

    from scoring_service.programs import demo_tables

    if tables:
        return tables
    for demo in demo_tables().iterdir():
        for own in (Path("tables", demo.name), Path(demo.name), Path("..", demo.name)):
            is_near = own.parts[0] != ".." or Path.cwd().name == demo.name
            if not (is_near and (own / "program.toml").exists()) or own.samefile(demo):
                continue
            files = [path.relative_to(own) for path in [*own.glob("*.*"), *own.glob("models/*")]]
            if any(filecmp.cmpfiles(own, demo, files, shallow=False)[1:]):
                message = (
                    f"Is needed, since {own} is a program of yours with the name of a demo. "
                    f"Add --tables {own.parent}, or --tables {demo.parent} for the demos."
                )
                raise InputError(Fault("--tables", message))
    return demo_tables()


def require_program(catalog: "Catalog", program_id: str) -> None:
    if program_id not in catalog:
        problem = f"There is no program {quoted(program_id)} in {catalog.folder}."
        raise InputError(Fault("--program", f"{problem} {suggestion(program_id, catalog)}"))


def program_in(catalog: "Catalog", program_id: str) -> "Program":
    """For a command that works on one pool."""
    from scoring_service.programs import Program

    require_program(catalog, program_id)
    if isinstance(program := catalog[program_id], Program):
        return program
    sections = ", ".join(section.id for section in program.programs.values())
    problem = f"{quoted(program_id)} is an examination, which has no pool of its own."
    raise InputError(Fault("--program", f"{problem} Name a section's program: {sections}."))


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def where_of(how: dict[str, Any], sign: bool = False) -> "Where":
    """Take the running options out of a command's options."""
    from scoring_service.batch.running import Where

    where = Where(how.pop("workers") or processors(), how.pop("scheduler"))
    if sign and where.scheduler and not where.scheduler.startswith("tls://"):
        raise InputError(
            Fault("--sign", "Would send the keys to the cluster in the clear. Use tls://.")
        )
    return where


def reading_of(
    tables: Path | None,
    only: str | None,
    forms: Path | None,
    id_column: str,
    where: "Where | None" = None,
    **choices: Any,
) -> "Reading":
    from scoring_service.formats.records.booklets import read_booklets
    from scoring_service.formats.records.entries import Reading
    from scoring_service.tabular.reading import column_name

    catalog = catalog_at(tables)
    if only:
        require_program(catalog, only)
        catalog[only]  # Its faults are told once, and not for each record.
    if where and where.scheduler:  # Its workers may not see the folder, so send what is in it.
        for program_id in [only] if only else catalog:
            catalog.read_whole(program_id)
    return Reading(
        catalog,
        only,
        id_column=column_name(id_column),
        forms=read_booklets(forms) if forms else None,
        **choices,
    )


def keyring_path(keys: Path | None) -> Path:
    return keys or Path(click.get_app_dir("scoring-service")) / "keyring.json"


def keyring_at(keys: Path | None) -> "Keyring":
    from scoring_service.trust.keyring import Keyring

    return Keyring.read(keyring_path(keys))


def withdrawals_of(catalog: "Catalog") -> "Withdrawals":
    from scoring_service.trust.withdrawals import read_withdrawals

    return read_withdrawals(catalog.folder)


def public_keys_at(path: Path) -> "PublicKeys":
    import json

    from scoring_service.tabular import read_text
    from scoring_service.trust.receipts import PublicKeys

    try:
        jwks = json.loads(read_text(path))
    except (ValueError, RecursionError):
        jwks = None
    return PublicKeys.of(jwks, str(path))


def auditor_of(
    catalog: "Catalog",
    keys: Path | None,
    jwks: Path | None = None,
    public_url: str = "",
    needs_receipts: bool = False,
) -> "Auditor":
    """With the public keys that are named, or else with the keyring if there is one."""
    from scoring_service.audit.auditor import Auditor
    from scoring_service.issuing import Issuer
    from scoring_service.trust.receipts import PublicKeys

    withdrawals, issuer = withdrawals_of(catalog), None
    public = public_keys_at(jwks) if jwks else None
    if needs_receipts or keyring_path(keys).exists() or (keys and not jwks):
        keyring = keyring_at(keys)
        public = public or PublicKeys.of(keyring.public_keys())
        if public.keys.keys() & {key.kid for key in keyring.keys}:  # Another's would open no link.
            issuer = Issuer(keyring, public_url, withdrawals)
    return Auditor(catalog, public, withdrawals, issuer, needs_receipts or bool(jwks))
