"""Base64url with exactly one spelling for each value."""

from binascii import a2b_base64, b2a_base64

_TO_URL, _FROM_URL = bytes.maketrans(b"+/", b"-_"), bytes.maketrans(b"-_", b"+/")


def to_text(data: bytes) -> str:
    return b2a_base64(data).translate(_TO_URL, b"=\n").decode()


def to_bytes(text: str) -> bytes:
    """Raises ValueError for any spelling that `to_text` would not write.

    Decoders ignore stray characters and the spare bits of the last one, which would let
    a changed token pass, and a withdrawn receipt slip off its list.
    """
    data = a2b_base64(text.encode().translate(_FROM_URL) + b"==")
    if to_text(data) != text:
        raise ValueError("not canonical base64url")
    return data
