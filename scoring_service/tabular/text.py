"""Bytes to text."""

import io
from pathlib import Path
from typing import BinaryIO

from scoring_service.errors import Fault, InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # What Excel writes, with its own "CSV" last.
NOT_TEXT = "Is not text in one known encoding. Save it as UTF-8."
LARGEST_WHOLE = 200_000_000  # bytes, of a file that is read whole


def text_of(stream: BinaryIO, name: str) -> io.TextIOWrapper:
    """A seekable stream as text, in the encoding of its first block that is not ASCII."""
    blocks = iter(lambda: stream.read(1 << 16) + stream.readline(1 << 20), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    stream.seek(0)
    encoding = "utf_8"
    if sample:
        import charset_normalizer

        if len(sample) % 2 and sample.endswith(b"\n"):  # Half of a UTF-16 line end.
            sample = sample[:-1]
        fits = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=0.5)
        if not fits:
            raise InputError(Fault(name, NOT_TEXT))
        # By our order and not by its ranking, which can put cp1252 before sound UTF-8.
        encoding = min((fit.encoding for fit in fits), key=ENCODINGS.index)
    return io.TextIOWrapper(stream, encoding.replace("utf_8", "utf_8_sig"), newline="")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if path.stat().st_size <= LARGEST_WHOLE:
                return file.read(path.stat().st_size or LARGEST_WHOLE)
    except OSError as error:
        raise InputError(Fault(str(path), f"Cannot be read: {error.strerror}.")) from error
    raise InputError(Fault(str(path), f"Is over {LARGEST_WHOLE // 10**6} MB. Split it."))


def decoded(data: bytes, name: str) -> str:
    try:
        return text_of(io.BytesIO(data), name).read()
    except UnicodeError as error:
        raise InputError(Fault(name, NOT_TEXT)) from error


def read_text(path: Path) -> str:
    return decoded(read_bytes(path), str(path))
