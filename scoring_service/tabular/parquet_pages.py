"""What a Parquet file's pages say of themselves.

pyarrow sets aside as much memory as a page's header asks for, whatever the file's footer declares.
It does not show those headers, and it aborts the process if it is asked where a damaged column's
pages are. Both are structs in Thrift's compact protocol, with the fields of parquet.thrift.
"""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = *range(1, 11), 12
DEEPEST = 12

_ROW_GROUPS, _COLUMNS, _COLUMN_METADATA = 4, 1, 3  # of FileMetaData, RowGroup and ColumnChunk
_CHUNK_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 7, 9, 11  # of ColumnMetaData
_UNPACKED_SIZE, _PACKED_SIZE, _DATA_PAGE, _DATA_PAGE_V2 = 2, 3, 5, 8  # of PageHeader
_N_VALUES, _ENCODING, _ENCODING_V2 = 1, 2, 4  # of the data pages' own headers
_DELTA_TEXT = (6, 7)  # the encodings DELTA_LENGTH_BYTE_ARRAY and DELTA_BYTE_ARRAY


class Page(NamedTuple):
    size: int  # in bytes, once it is unpacked
    n_values: int
    is_delta_text: bool


def row_groups(stream: BinaryIO) -> Iterator[list[list[Page]]]:
    """For each, the pages of each of its columns. Raises ValueError where the file is damaged."""
    try:
        stream.seek(-8, os.SEEK_END)
        stream.seek(-8 - int.from_bytes(stream.read(4), "little"), os.SEEK_END)
        for group in _value(stream, _STRUCT, DEEPEST)[_ROW_GROUPS]:
            yield [list(_pages(stream, column[_COLUMN_METADATA])) for column in group[_COLUMNS]]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("a field is missing, or of another type") from error


def _pages(stream: BinaryIO, column: dict[int, Any]) -> Iterator[Page]:
    place = column[_DATA_OFFSET]
    if 0 < column.get(_DICTIONARY_OFFSET, 0) < place:
        place = column[_DICTIONARY_OFFSET]
    end = place + column[_CHUNK_SIZE]
    while place < end:
        stream.seek(place)
        header = _value(stream, _STRUCT, DEEPEST)
        data = header.get(_DATA_PAGE) or header.get(_DATA_PAGE_V2) or {}
        encoding = data.get(_ENCODING if _DATA_PAGE in header else _ENCODING_V2)
        page = Page(header[_UNPACKED_SIZE], data.get(_N_VALUES, 0), encoding in _DELTA_TEXT)
        if min(page.size, page.n_values, header[_PACKED_SIZE]) < 0:
            raise ValueError("a page has a negative size")
        yield page
        place = stream.tell() + header[_PACKED_SIZE]


def _value(stream: BinaryIO, kind: int, depth_left: int) -> Any:
    """A whole number, a list, or a struct's fields by their ids. Anything else is passed over."""
    if kind in (_I16, _I32, _I64):
        number = _unsigned(stream)
        return (number >> 1) ^ -(number & 1)
    if kind in (_BYTE, _DOUBLE, _BINARY):
        stream.seek({_BYTE: 1, _DOUBLE: 8}.get(kind) or _unsigned(stream), os.SEEK_CUR)
        return None
    if kind in (_LIST, _SET) and depth_left:
        count, of_items = divmod(_byte(stream), 16)
        count = _unsigned(stream) if count == 15 else count
        if of_items not in (_I16, _I32, _I64, _BINARY, _STRUCT) and count:
            raise ValueError("Parquet has no such list")
        return [_value(stream, of_items, depth_left - 1) for _ in range(count)]
    if kind == _STRUCT and depth_left:
        fields, field = {}, 0
        while opening := _byte(stream):
            step, of_field = divmod(opening, 16)
            field = field + step if step else _value(stream, _I16, 0)
            if of_field not in (_TRUE, _FALSE):
                fields[field] = _value(stream, of_field, depth_left - 1)
        return fields
    raise ValueError("Parquet has no such field")


def _unsigned(stream: BinaryIO) -> int:
    """Seven bits to a byte, the lowest first. The eighth says that more follow."""
    number = 0
    for shift in range(0, 70, 7):
        number |= ((byte := _byte(stream)) & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number has no end")


def _byte(stream: BinaryIO) -> int:
    if not (byte := stream.read(1)):
        raise ValueError("the file is cut short")
    return byte[0]
