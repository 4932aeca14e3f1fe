"""Bearer tokens: a role and an expiry, under a key that only the service holds."""

import time
from dataclasses import dataclass
from functools import lru_cache

import jwt

from scoring_service.trust.encoding import to_bytes
from scoring_service.trust.keyring import Key, Keyring

ROLES = ("scorer", "auditor")
AUDIENCE = "scoring-service"


class TokenError(Exception):
    """A bearer token is not accepted. The message says why, for its holder."""


@dataclass(frozen=True)
class Caller:
    role: str
    name: str | None
    expires: float


def make_token(keyring: Keyring, role: str, seconds: float, name: str | None = None) -> str:
    key = keyring.active("bearer")
    claims = {"aud": AUDIENCE, "role": role, "exp": int(time.time() + seconds)}
    named = claims | {"sub": name} if name else claims
    return jwt.encode(named, key.material, "HS256", {"kid": key.kid, "typ": "at+jwt"})


class Gate:
    """Checks bearer tokens, and remembers the sound ones, since callers repeat them."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._read = lru_cache(maxsize=256)(self._verify)

    def caller(self, token: str) -> Caller:
        caller = self._read(token)
        if caller.expires <= time.time():
            raise TokenError("The token has expired. Ask for a new one.")
        return caller

    def _verify(self, token: str) -> Caller:
        try:
            to_bytes(token.rpartition(".")[2])
            key: Key | None = self._keyring.accepted(
                "bearer", jwt.get_unverified_header(token).get("kid")
            )
            if key:
                options: jwt.types.Options = {"require": ["exp", "role"], "verify_exp": False}
                claims = jwt.decode(token, key.material, ["HS256"], options, audience=AUDIENCE)
                return Caller(claims["role"], claims.get("sub"), claims["exp"])
        except (jwt.PyJWTError, ValueError, RecursionError):
            pass
        raise TokenError("The token is not one that this service accepts. Ask for a new one.")
