"""What a Parquet column's pages say of themselves.

pyarrow sets aside as much memory as a page's header asks for, whatever the file's footer declares,
and does not show these headers. They are structs in Thrift's compact protocol.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

_TRUE, _FALSE, _I16, _I32, _I64, _BINARY, _STRUCT = 1, 2, 4, 5, 6, 8, 12  # Thrift's types
_UNPACKED_SIZE, _PACKED_SIZE, _DATA_PAGE, _DATA_PAGE_V2 = 2, 3, 5, 8  # PageHeader's fields
_N_VALUES = 1  # a field of both kinds of data page
DEEPEST = 4


class Page(NamedTuple):
    size: int  # in bytes, once it is unpacked
    n_values: int


def pages_of(stream: BinaryIO, column: Any) -> Iterator[Page]:
    """Of one column in one row group. Raises ValueError where a header is damaged."""
    place = column.data_page_offset
    if column.has_dictionary_page and 0 < column.dictionary_page_offset < place:
        place = column.dictionary_page_offset
    end = place + column.total_compressed_size
    while place < end:
        stream.seek(place)
        header = _struct(stream, DEEPEST)
        data = header.get(_DATA_PAGE) or header.get(_DATA_PAGE_V2) or {}
        numbers = header.get(_UNPACKED_SIZE), header.get(_PACKED_SIZE), data.get(_N_VALUES, 0)
        size, packed_size, n_values = (number if type(number) is int else -1 for number in numbers)
        if min(size, packed_size, n_values) < 0:
            raise ValueError("a page has no size")
        yield Page(size, n_values)
        place = stream.tell() + packed_size


def _struct(stream: BinaryIO, depth_left: int) -> dict[int, Any]:
    """Its whole numbers and structs, by their fields' ids."""
    fields: dict[int, Any] = {}
    field = 0
    while opening := _byte(stream):
        step, kind = divmod(opening, 16)
        field = field + step if step else _signed(stream)
        if kind in (_I16, _I32, _I64):
            fields[field] = _signed(stream)
        elif kind == _BINARY:
            stream.seek(_unsigned(stream), 1)
        elif kind == _STRUCT and depth_left:
            fields[field] = _struct(stream, depth_left - 1)
        elif kind not in (_TRUE, _FALSE):
            raise ValueError("no page's header has such a field")
    return fields


def _signed(stream: BinaryIO) -> int:
    number = _unsigned(stream)
    return (number >> 1) ^ -(number & 1)


def _unsigned(stream: BinaryIO) -> int:
    """Seven bits to a byte, the lowest first. The eighth says that more follow."""
    number = 0
    for shift in range(0, 63, 7):
        number |= ((byte := _byte(stream)) & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number has no end")


def _byte(stream: BinaryIO) -> int:
    if not (byte := stream.read(1)):
        raise ValueError("the file is cut short")
    return byte[0]
