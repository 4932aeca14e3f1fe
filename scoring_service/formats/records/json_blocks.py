"""Many lines of JSON, parsed by Arrow into the same columns that a table's records come in.

Arrow is held to the fields that the first record has, with their types. Where any line has another
field or type, or a null, the lines stay as they are, and are read one by one.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as arrow
import pyarrow.compute as compute
import pyarrow.json
from marshmallow import ValidationError

from scoring_service.errors import Fault
from scoring_service.formats.records.entries import Entry
from scoring_service.formats.records.entry_blocks import EntryBlock
from scoring_service.records.schema import MOST_RESPONSES, MOST_SECONDS, Day
from scoring_service.tabular.blocks import Column, Indices, Mask, factorized

_TEXT, _WHOLE, _FRACTION = arrow.string(), arrow.int64(), arrow.float64()
_OF_RECORD = dict.fromkeys(["program", "id", "taken_on", "digest", "ended", "language"], _TEXT)
_OF_CANDIDATE = {"id": _TEXT, "name": _TEXT}
_OF_RESPONSE = {"item": _TEXT, "score": _WHOLE, "answer": _TEXT, "status": _TEXT}
_OF_META = {str: _TEXT, int: _WHOLE, float: _FRACTION, bool: arrow.bool_()}
_UNUSUAL = Fault("", "")  # It marks a record that is to be read by itself, and is never shown.


@dataclass(eq=False)
class JsonBlock(EntryBlock):
    lines: list[Entry] = field(default_factory=list)
    typed_meta: dict[str, arrow.Array] = field(default_factory=dict)

    def entries(self, records: Indices | None = None) -> Iterator[Entry]:
        return iter(self.lines if records is None else [self.lines[at] for at in records.tolist()])

    def meta_columns(self, records: Indices) -> dict[str, arrow.Array]:
        columns = ((name, values.take(records)) for name, values in self.typed_meta.items())
        return {name: values for name, values in columns if values.null_count < len(records)}


def in_columns(lines: list[Entry]) -> list[Entry] | JsonBlock:
    if all(isinstance(line.data, str) for line in lines):
        text = "\n".join(line.data.strip(" \t\r\n") for line in lines)
        is_plain = text.count("}\n{") == len(lines) - 1 and text.endswith("}")
        if is_plain and "null" not in text and "\0" not in text:
            with suppress(
                arrow.ArrowException, LookupError, TypeError, AttributeError, UnicodeError
            ):
                return _block(lines, _parsed(text.encode(), lines[0].unchecked())) or lines
    return lines


def _parsed(data: bytes, first: dict[str, Any]) -> arrow.Table:
    timed = {"seconds": _FRACTION} if any("seconds" in one for one in first["responses"]) else {}
    meta = {name: _OF_META[type(value)] for name, value in first.get("meta", {}).items()}
    types = _OF_RECORD | {"seed": _WHOLE, "candidate": arrow.struct(_OF_CANDIDATE)}
    types |= {
        "responses": arrow.list_(arrow.struct(_OF_RESPONSE | timed)),
        "meta": arrow.struct(meta),
    }
    table = pyarrow.json.read_json(
        arrow.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(arrow.schema(types), unexpected_field_behavior="error"),
    )
    table.validate(full=True)
    return table


def _block(lines: list[Entry], table: arrow.Table) -> JsonBlock | None:
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    lengths = compute.list_value_length(columns["responses"]).fill_null(0).to_numpy()
    if len(table) != len(lines) or not 0 < lengths.max() <= MOST_RESPONSES:
        return None
    block = JsonBlock("", np.arange(len(lines)), {}, lines=lines)
    is_unusual = (lengths == 0) | [bool(line.faults) for line in lines]
    texts = {name: columns[name] for name in _OF_RECORD} | {"seed": columns["seed"].cast(_TEXT)}
    texts |= {f"candidate_{name}": own for name, own in _fields_of(columns["candidate"]).items()}
    for name, values in texts.items():
        block.fields[name] = column = Column.of(values.fill_null(""))
        is_blank = column.is_empty() | column.mask_where(compute.utf8_is_space)
        is_unusual |= _mask(values.is_valid()) & is_blank
    days = block.fields["taken_on"]
    is_unusual |= np.array([not _is_as_kept(day) for day in days.distinct.to_pylist()])[days.codes]
    block.typed_meta = _fields_of(columns["meta"])
    is_unusual |= _has_unusual_meta(columns["meta"], block.typed_meta)
    is_unusual |= _add_responses(block, _fields_of(columns["responses"].flatten()), lengths)
    for record in np.flatnonzero(is_unusual).tolist():
        block.add_fault(record, _UNUSUAL)
    return block


def _add_responses(block: JsonBlock, parts: dict[str, arrow.Array], lengths: Indices) -> Mask:
    """Returns which records have a time that is out of range."""
    seconds, which, n_distinct = parts.pop("seconds", None), np.zeros(lengths.sum(), np.int64), 1
    for values in (values for values in parts.values() if values.null_count < len(values)):
        encoded = compute.dictionary_encode(values, null_encoding="encode")
        keys = which * len(encoded.dictionary) + encoded.indices.to_numpy()
        distinct, which = factorized(keys, n_distinct * len(encoded.dictionary))
        n_distinct = len(distinct)
    examples = np.zeros(n_distinct, dtype=np.intp)
    examples[which] = np.arange(len(which))
    block.responses = [
        {name: value for name, value in response.items() if value is not None}
        for response in arrow.table(parts).take(examples).to_pylist()
    ]
    is_given = np.arange(lengths.max()) < lengths[:, None]
    block.given = np.full(is_given.shape, -1, dtype=np.int32)
    block.given[is_given] = which
    is_faulty = np.zeros(is_given.shape, dtype=bool)
    if seconds is not None:
        block.seconds = np.full(is_given.shape, np.nan)
        block.seconds[is_given] = times = seconds.to_numpy(zero_copy_only=False)
        is_faulty[is_given] = _mask(seconds.is_valid()) & ~((times >= 0) & (times <= MOST_SECONDS))
    return np.count_nonzero(is_faulty, axis=1) > 0


def _has_unusual_meta(meta: arrow.Array, by_name: dict[str, arrow.Array]) -> Mask:
    """One that is empty, or has a number which might not come back as it was written."""
    is_empty, has_odd_number = _mask(meta.is_valid()), np.zeros(len(meta), dtype=bool)
    for values in by_name.values():
        is_empty = is_empty & ~_mask(values.is_valid())
        if values.type in (_WHOLE, _FRACTION):
            numbers = values.fill_null(0).to_numpy().astype(float)
            may_be_whole = (values.type == _FRACTION) & (np.floor(numbers) == numbers)
            has_odd_number |= _mask(values.is_valid()) & (may_be_whole | ~(np.abs(numbers) < 1e15))
    return is_empty | has_odd_number


def _is_as_kept(day: str) -> bool:
    with suppress(ValidationError):
        return not day or Day().deserialize(day) == day
    return False


def _fields_of(structs: arrow.Array) -> dict[str, arrow.Array]:
    return dict(zip((one.name for one in structs.type), structs.flatten(), strict=True))


def _mask(values: arrow.Array) -> Mask:
    return values.to_numpy(zero_copy_only=False)
