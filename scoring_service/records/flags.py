"""The rules that can touch a score. A result names each one that did."""

from enum import IntFlag
from functools import cache


class Flag(IntFlag):
    OPERATIONAL_ITEM_SET_ASIDE = 1  # The record called it pretest or voided.
    VOIDED_ITEM = 2
    CREDITED_ITEM = 4
    RAISED_TO_LOWEST = 8
    LOWERED_TO_HIGHEST = 16
    OMITTED_IGNORED = 32
    NOT_REACHED_IGNORED = 64
    UNFINISHED_WRONG_ON_EASIEST = 128
    UNFINISHED_WRONG_ON_AVERAGE = 256
    UNFINISHED_AS_ANSWERED = 512
    UNFINISHED_LOWEST_SCORE = 1024
    TOO_FEW_ANSWERED = 2048
    ALL_RIGHT_HIGHEST = 4096
    ALL_WRONG_LOWEST = 8192
    EXTREME_HALF_POINT = 16384
    UNSOLVED = 32768  # The score of record has that status.


KEPT_HIGHER = "kept_higher"  # Set by rescoring, where that gave less than the earlier score.
# Under these a rule sets the score, and the responses do not: no table holds.
BY_RULE = (Flag.UNFINISHED_LOWEST_SCORE | Flag.TOO_FEW_ANSWERED).value
UNFINISHED = sum(flag.value for flag in Flag if str(flag.name).startswith("UNFINISHED"))


@cache
def flag_names(bits: int, kind: type[IntFlag] = Flag) -> tuple[str, ...]:
    return tuple(str(flag.name).lower() for flag in kind(bits))
