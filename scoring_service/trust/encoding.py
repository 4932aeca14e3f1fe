"""Base64url with exactly one spelling for each value."""

import base64


def to_text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def to_bytes(text: str) -> bytes:
    """Raises ValueError for any spelling that `to_text` would not write.

    Decoders ignore stray characters and the spare bits of the last one, which would let
    a changed token pass, and a withdrawn receipt slip off its list.
    """
    data = base64.urlsafe_b64decode(text + "==")
    if to_text(data) != text:
        raise ValueError("not canonical base64url")
    return data
