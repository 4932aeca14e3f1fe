"""A record's responses, checked against its program's pool."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import lru_cache
from numbers import Real
from typing import Any

from scoring_service.errors import Fault, quoted, suggestion
from scoring_service.item_models.model import LETTERS
from scoring_service.programs import Program
from scoring_service.programs.items import ItemStatus, PoolItem
from scoring_service.programs.keys import Key, UnmarkableError, is_right, read_keys
from scoring_service.records.schema import (
    LARGEST_SEED,
    LONGEST_ANSWER,
    MOST_SECONDS,
    STATUSES,
    ResponseSchema,
)

FIELDS = tuple(ResponseSchema().fields)
MOST_FAULTS = 20  # of one record
REMEMBERED_FOR_EACH_ITEM = 16  # responses
LARGEST_UNSCORED = 1000  # the greatest score taken for a pretest or voided item


class Code(IntEnum):
    """What stands in place of a score that was not earned by an answer."""

    OMITTED = -2
    NOT_REACHED = -3
    PRETEST = -4
    VOIDED = -5


SET_ASIDE = {ItemStatus.PRETEST: Code.PRETEST, ItemStatus.VOIDED: Code.VOIDED}


class ResponseError(Exception):
    """What is wrong with one response. `field` is empty where it is the whole of it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field, self.message = field, message


def check_responses(
    program: Program, responses: list[Any], faults: list[Fault]
) -> tuple[list[int], list[int]]:
    """Each response's row in the pool, or -1 if it is faulty, and its score or Code.

    It tidies `responses` in place, and adds to `faults`.
    """
    plain = program.plain_items
    items: list[int] = []
    scores: list[int] = []
    for position, response in enumerate(responses):
        try:  # Nearly every response is an item and a score in range, and nothing more.
            (item, most), score = plain[response["item"]], response["score"]
            ordinary = type(score) is int and 0 <= score <= most and len(response) == 2
        except (LookupError, TypeError):
            ordinary = False
        if not ordinary:
            try:
                item, score, responses[position] = recall_response(program, response)
            except ResponseError as error:
                where = f"/responses/{position}/{error.field}".rstrip("/")
                faults.append(Fault(where, error.message))
                if len(faults) >= MOST_FAULTS:
                    break
                item, score = -1, 0
        items.append(item)
        scores.append(score)
    return items, scores


def recall_response(program: Program, response: Any) -> tuple[int, int, dict[str, Any]]:
    """What `check_response` returns, and the response tidied. Valid ones are remembered."""
    if isinstance(response, (dict, Mapping)) and "seconds" in response:
        untimed = dict(response)  # Hardly two times are alike, so none is worth remembering.
        seconds = _seconds(untimed.pop("seconds"))
        item, code, tidied = recall_response(program, untimed)
        return item, code, tidied if seconds is None else tidied | {"seconds": seconds}
    try:
        return program.derived(_memory_of_responses)(**response)
    except TypeError:  # It is no mapping of names to plain values.
        return *check_response(program, response), _tidied(response)


def _memory_of_responses(program: Program) -> Callable[..., tuple[int, int, dict[str, Any]]]:
    """Candidates choose among few options, and marking one takes twenty times as long as this."""

    @lru_cache(maxsize=REMEMBERED_FOR_EACH_ITEM * len(program.items), typed=True)
    def checked(**response: Any) -> tuple[int, int, dict[str, Any]]:
        return *check_response(program, response), _tidied(response)

    return checked


def check_response(program: Program, response: Mapping[str, Any]) -> tuple[int, int]:
    """The response's row in the pool, and its score or Code. Raises ResponseError."""
    if not isinstance(response, Mapping):
        raise ResponseError("", 'Must be an object, as in {"item": "V012", "score": 1}.')
    for key in response:
        if key not in FIELDS:
            problem = f"{quoted(key)} is not known here. {suggestion(str(key), FIELDS)}"
            raise ResponseError(pointer_part(key), problem)
    index = _item_index(program, response.get("item"))
    item = program.items[index]
    status = response.get("status")
    if status is not None and status not in STATUSES:
        hint = suggestion(str(status), STATUSES)
        raise ResponseError("status", f"{quoted(status)} is not a status. {hint}")
    score, answer = _score(item, response.get("score")), _answer(response.get("answer"))
    keys = _keys(program, index, response.get("seed"), answer)

    if item.status is ItemStatus.PRETEST or status == "pretest":
        return index, Code.PRETEST
    if item.status is ItemStatus.VOIDED or status == "voided":
        return index, Code.VOIDED
    name = f"Item {quoted(item.id)}"
    if status in ("omitted", "not_reached"):
        if score or answer:
            field = "score" if score else "answer"
            problem = f"{name} has the status {status}, yet also this {field}. Remove one of them."
            raise ResponseError(field, problem)
        return index, Code[status.upper()]
    if answer and keys:
        offered = frozenset(LETTERS.lower()) if index in program.models else program.options_offered
        try:
            keyed = int(is_right(answer, keys, offered, item.options or 0))
        except UnmarkableError as error:
            raise ResponseError("answer", f"{name} {error}") from None
        if score not in (None, keyed):
            raise ResponseError("score", f"{name} has a score that its answer does not earn.")
        return index, keyed
    if score is not None:
        return index, score
    if answer:
        problem = f"{name} has no key in pool.csv. Send its score, or add the key."
        raise ResponseError("answer", problem)
    problem = f"{name} has no score or answer. Give one, or the status omitted or not_reached."
    raise ResponseError("score", problem)


def _keys(program: Program, index: int, seed: Any, answer: str) -> tuple[Key, ...]:
    """The accepted answers: the item's own, or those of its instance, generated again."""
    item, model = program.items[index], program.models.get(index)
    if seed is not None and not (model and type(seed) is int and 0 <= seed <= LARGEST_SEED):
        problem = (
            f"{quoted(seed)} is no seed." if model else f"Item {quoted(item.id)} is not a model."
        )
        raise ResponseError("seed", f"{problem} Send only the seed that came with an instance.")
    if not (model and answer):
        return item.keys
    if seed is None:
        raise ResponseError("seed", f"Item {quoted(item.id)} is a model. Send its instance's seed.")
    letters = LETTERS[: model.n_shown]
    if answer.upper() not in set(letters):
        raise ResponseError("answer", f"Item {quoted(item.id)} takes one of the letters {letters}.")
    return read_keys(model.instance(seed).key)


def _tidied(response: Mapping[str, Any]) -> dict[str, Any]:
    """A valid response in its one spelling, for the receipt's commitment."""
    return {
        name: str(value)
        if name in ("item", "answer")
        else value
        if name == "status"
        else int(value)
        for name, value in response.items()
        if value is not None and (name, value) != ("status", "answered")
    }


def _item_index(program: Program, item_id: Any) -> int:
    if type(item_id) is int:
        item_id = str(item_id)
    if not isinstance(item_id, str):
        raise ResponseError("item", "Must be the item's id in pool.csv, as text.")
    if item_id not in program.item_index:
        remedy = "Check the id against pool.csv."
        if alike := program.item_spellings.get(item_id.strip().casefold()):
            remedy = f"Did you mean {alike!r}?"
        problem = f"Item {quoted(item_id)} is not in the pool of {quoted(program.id)}."
        raise ResponseError("item", f"{problem} {remedy}")
    return program.item_index[item_id]


def _score(item: PoolItem, score: Any) -> int | None:
    if score is None:
        return None
    most = item.max_score or LARGEST_UNSCORED
    if isinstance(score, Real) and not isinstance(score, bool) and score in range(most + 1):
        return int(float(score))
    raise ResponseError("score", score_problem(item, score))


def score_problem(item: PoolItem, score: object) -> str:
    """What to say of a score that the item cannot have."""
    remedy = f"Use a whole number from 0{f' to {item.max_score}' if item.curve else ''}"
    if item.max_score > 1 and score == item.max_score + 1:
        remedy += "; if the answers are coded from 1, subtract 1 from each"
    return f"Item {quoted(item.id)} has the score {quoted(score)}. {remedy}."


def _seconds(seconds: Any) -> float | None:
    """In one spelling, for the receipt's commitment: 42.0 is 42."""
    if seconds is None:
        return None
    is_number = isinstance(seconds, (float, int, Real)) and not isinstance(seconds, bool)
    if not (is_number and 0 <= seconds <= MOST_SECONDS):
        remedy = f"Use a number of seconds from 0 to {MOST_SECONDS:,}, or leave it out."
        raise ResponseError("seconds", f"{quoted(seconds)} is not a time. {remedy}")
    return float(seconds) if seconds % 1 else int(seconds)


def _answer(answer: Any) -> str:
    if type(answer) is int:
        answer = str(answer)
    if answer is not None and not (isinstance(answer, str) and len(answer) <= LONGEST_ANSWER):
        raise ResponseError("answer", f"Must be text of at most {LONGEST_ANSWER} characters.")
    return answer.strip() if answer else ""


def pointer_part(key: object) -> str:
    """A key as it is written in a JSON pointer (RFC 6901)."""
    return str(key)[:100].replace("~", "~0").replace("/", "~1")
