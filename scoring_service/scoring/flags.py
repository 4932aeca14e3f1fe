"""The rules that can touch a score. A result names each one that did."""

from enum import IntFlag
from functools import cache


class Flag(IntFlag):
    OPERATIONAL_ITEM_SET_ASIDE = 1  # The record called it pretest or voided.
    VOIDED_ITEM = 2
    CREDITED_ITEM = 4
    RAISED_TO_LOWEST = 8
    LOWERED_TO_HIGHEST = 16


@cache
def flag_names(bits: int) -> tuple[str, ...]:
    return tuple(str(flag.name).lower() for flag in Flag(bits))
