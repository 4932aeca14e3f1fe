"""A file of records in any format, as a stream of entries."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, TextIO, TypeVar

import numpy as np
import orjson

from scoring_service.errors import Fault, InputError, RecordError
from scoring_service.fingerprints import fingerprints_of_tests
from scoring_service.formats.records.entries import Entry, Reading
from scoring_service.formats.records.json_text import parse_json
from scoring_service.formats.records.repeats import SeenTests, repeat_fault
from scoring_service.formats.records.xml_results import xml_entries, xml_entry
from scoring_service.tabular import Table, binary_table, read_table, text_of
from scoring_service.tabular.reading import LONGEST_LINE, NoHeaderError, lines_of
from scoring_service.tabular.sheets import ZIP, open_archive
from scoring_service.tabular.text import NOT_TEXT

if TYPE_CHECKING:
    from scoring_service.formats.records.entry_blocks import EntryBlock

T = TypeVar("T")
ENTRIES_AT_ONCE = 1000
CHARACTERS_AT_ONCE, SHORTEST_COUNTED = 4_000_000, 1000  # of JSON: in a chunk, and for an entry
FEWEST_IN_COLUMNS = 300
LONGEST_DOCUMENT = 100_000_000  # characters of JSON that is not one record to a line


def read_entries(stream: BinaryIO, name: str, reading: Reading) -> Iterator[Entry]:
    """The records in a seekable stream, one by one."""
    return entries_of(read_chunks(stream, name, reading))


def entries_of(chunks: Iterable["list[Entry] | EntryBlock"]) -> Iterator[Entry]:
    for chunk in chunks:
        yield from chunk if isinstance(chunk, list) else chunk.entries()


def as_columns(chunk: "list[Entry] | EntryBlock") -> "list[Entry] | EntryBlock":
    """JSON Lines are put in columns if they can be. For a few, Arrow is not worth loading."""
    if not isinstance(chunk, list) or len(chunk) < FEWEST_IN_COLUMNS:
        return chunk
    from scoring_service.formats.records.json_blocks import in_columns

    return in_columns(chunk)


def read_chunks(
    stream: BinaryIO, name: str, reading: Reading
) -> Iterator["list[Entry] | EntryBlock"]:
    """The records in a seekable stream, many at a time. Those of a table come in columns."""
    return refusing_repeats(_chunks(stream, name, reading), reading)


def refusing_repeats(
    chunks: Iterable["list[Entry] | EntryBlock"], reading: Reading
) -> Iterator["list[Entry] | EntryBlock"]:
    seen = SeenTests()
    for chunk in chunks:
        if not isinstance(chunk, list):
            ids = chunk.fields["id"]
            repeated = seen.are_repeats(chunk.fingerprints(reading.only)) & ~ids.is_empty()
            for record in np.flatnonzero(repeated).tolist():
                chunk.add_fault(record, repeat_fault(ids[record]))
        else:
            tests = [entry.test(reading.only) for entry in chunk]
            program_ids, record_ids = (
                [n or "" for n in names] for names in zip(*tests, strict=True)
            )
            repeated = seen.are_repeats(fingerprints_of_tests(program_ids, record_ids))
            for at in (at for at in np.flatnonzero(repeated).tolist() if record_ids[at]):
                faults = (*chunk[at].faults, repeat_fault(record_ids[at]))
                chunk[at] = chunk[at]._replace(faults=faults)
        yield chunk


def _chunks(stream: BinaryIO, name: str, reading: Reading) -> Iterator["list[Entry] | EntryBlock"]:
    """The content decides the format, not the name."""
    opening = stream.read(4096)
    stream.seek(0)
    archive = open_archive(stream, name) if opening.startswith(ZIP) else None
    if archive and "[Content_Types].xml" not in archive.namelist():
        yield from chunked(xml_entries(archive, name, reading), ENTRIES_AT_ONCE)
    elif opening.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        yield [xml_entry(stream, name, reading)]
    else:
        try:
            yield from _table_or_json(stream, name, reading)
        except NoHeaderError as error:
            (fault,) = error.faults
            remedy = "If the ids are in another column, name it with --id-column."
            raise InputError(Fault(fault.where, f"{fault.message} {remedy}")) from None


def _table_or_json(
    stream: BinaryIO, name: str, reading: Reading
) -> Iterator["list[Entry] | EntryBlock"]:
    if table := binary_table(stream, name, [reading.id_column], reading.sheet):
        yield from _table_blocks(table, reading)
    else:
        with _as_text(stream, name, reading.encoding) as (text, start):
            if start in ("{", "["):
                yield from _chunks_of_json(json_entries(text, name))
            elif start:
                yield from _table_blocks(read_table(text, name, [reading.id_column]), reading)


def _table_blocks(table: Table, reading: Reading) -> Iterator["EntryBlock"]:
    # These load Arrow, which one record in JSON should not wait for.
    from scoring_service.formats.records import examinations, section_columns

    if examinations.holds_examinations(table, reading):
        return examinations.Examinations(table, reading).read()
    return section_columns.layout_for(table.columns)(table, reading).read()


def _chunks_of_json(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    """Each has about the same length of text, so that long records take no more memory."""
    chunk, length = [], 0
    for entry in entries:
        chunk.append(entry)
        length += max(len(entry.data) if isinstance(entry.data, str) else 0, SHORTEST_COUNTED)
        if length >= CHARACTERS_AT_ONCE:
            yield chunk
            chunk, length = [], 0
    if chunk:
        yield chunk


def chunked(things: Iterable[T], size: int) -> Iterator[list[T]]:
    things = iter(things)
    return iter(lambda: list(itertools.islice(things, size)), [])


def read_results(stream: BinaryIO, name: str) -> Iterator[Entry]:
    with _as_text(stream, name) as (text, start):
        if start not in ("{", "["):
            problem = (
                "Is not results as JSON Lines. Give them as the service or 'score' wrote them."
            )
            raise InputError(Fault(name, problem))
        yield from json_entries(text, name)


@contextmanager
def _as_text(
    stream: BinaryIO, name: str, encoding: str | None = None
) -> Iterator[tuple[TextIO, str]]:
    """The stream's text and its first visible character. The stream stays open."""
    text = text_of(stream, name, encoding)
    try:
        start = text.read(4096).lstrip()[:1]
        text.seek(0)
        yield text, start
    except UnicodeError as error:
        raise InputError(Fault(name, NOT_TEXT)) from error
    finally:
        if not stream.closed:
            text.detach()


def json_entries(text: TextIO, name: str) -> Iterator[Entry]:
    """JSON Lines, or one JSON document: an object, or a list of them."""
    if _is_document(text):
        yield from _document(text.read(LONGEST_DOCUMENT + 1), name)
        return
    for number, line in enumerate(lines_of(text, name), 1):
        if not line.isspace():
            yield Entry(f"{name}, line {number}", line)


def _is_document(text: TextIO) -> bool:
    """In JSON Lines, one of the first two lines is a whole object even if the other is cut."""
    lines = filter(str.strip, iter(lambda: text.readline(LONGEST_LINE), ""))
    opening = [line.rstrip() for line in itertools.islice(lines, 2)]
    text.seek(0)
    if not opening or opening[0].endswith("["):
        return bool(opening)
    whole = (line.startswith("{") and line.count("{") == line.count("}") for line in opening)
    return not any(
        is_whole and line.endswith("}") for is_whole, line in zip(whole, opening, strict=True)
    )


def _document(text: str, name: str) -> Iterator[Entry]:
    if len(text) > LONGEST_DOCUMENT:
        problem = f"Is one JSON document of over {LONGEST_DOCUMENT // 10**6} MB."
        raise InputError(Fault(name, f"{problem} Write it as JSON Lines, a record to a line."))
    try:
        document = parse_json(text)
    except RecordError as error:
        raise InputError(Fault(name, error.faults[0].message)) from None
    except orjson.JSONDecodeError as error:
        place = f"{name}, line {error.lineno}, column {error.colno}"
        raise InputError(Fault(place, f"Is not valid JSON: {error.msg}. Correct it.")) from None
    if not isinstance(document, list):
        yield Entry(name, document)
        return
    for number, data in enumerate(document, 1):
        yield Entry(f"{name}, record {number}", data if isinstance(data, dict) else [data])
