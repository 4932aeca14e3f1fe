"""Link tokens: compressed, then encrypted and authenticated with AES-SIV.

Format 1 is base64url of: the byte 1, the key's four-byte id, and the sealed content.
The first five bytes are authenticated too. Links in candidates' hands depend on it.
"""

import zlib
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from scoring_service.trust.encoding import to_bytes, to_text
from scoring_service.trust.keyring import KID_BYTES, Keyring

FORMAT = b"\x01"
LONGEST = 8000
WINDOW_BITS = -15
# Words that most links hold, which compression can then refer to. Part of format 1.
COMMON_WORDS = (
    b'"subscores":"marks":["1","0","practice":true,"n_unanswered":"slope":"intercept":'
    b'"program_id":"title":"record_id":"candidate_id":"candidate_name":"method":"status":"ok",'
    b'"band":["flags":[],"number_correct":"max_score":"n_items":"round_to":"ends":['
    b'"bounded":true,"levels":[["reference_max":"figure":"segment":["expires_on":"table":[['
    b'{"alg":"EdDSA","kid":"","typ":"receipt+jwt"}{"id":"","candidate":{"id":null,"name":null},'
    b'"taken_on":"20","program":{"id":"","title":"","digest":"sha256:"},"reported":{"method":'
    b'"equated_number_correct","scaled":,"level":"},"revision":1,"issued_on":"20","commitment":"'
)


class LinkError(Exception):
    """A link is damaged, or was sealed with a key that is unknown or revoked."""


def seal(keyring: Keyring, content: bytes) -> str:
    key = keyring.active("link")
    header = FORMAT + bytes.fromhex(key.kid)
    packer = zlib.compressobj(wbits=WINDOW_BITS, memLevel=4, zdict=COMMON_WORDS)
    packed = packer.compress(content) + packer.flush()
    return to_text(header + AESSIV(key.material).encrypt(packed, [header]))


def is_revoked(keyring: Keyring, token: str) -> bool:
    """Whether a link says that it was sealed with a key that has since been revoked."""
    with suppress(ValueError):
        kid = to_bytes(token[:8])[1 : 1 + KID_BYTES].hex()
        return any((key.kid, key.state) == (kid, "revoked") for key in keyring.keys)
    return False


def unseal(keyring: Keyring, token: str) -> bytes:
    try:
        data = to_bytes(token[:LONGEST])
        header, sealed = data[: 1 + KID_BYTES], data[1 + KID_BYTES :]
        if key := keyring.accepted("link", header[1:].hex()):
            packed = AESSIV(key.material).decrypt(sealed, [header])
            return zlib.decompressobj(WINDOW_BITS, COMMON_WORDS).decompress(packed)
    except (ValueError, InvalidTag):
        pass
    raise LinkError
