"""Requests that arrive together are scored together, since a batch costs little more than one.

Nobody waits for company: a batch holds only what was already there. A record's result is the
same in any batch.
"""

import gevent
from gevent.event import AsyncResult

from scoring_service.records import Record
from scoring_service.scoring import Outcome, score_records

_waiting: dict[Record, AsyncResult] = {}  # of this worker's greenlets


def score_with_others(record: Record) -> Outcome:
    if not _waiting:
        gevent.spawn(_score_waiting)  # It runs once the other ready requests have been read.
    mine = _waiting[record] = AsyncResult()
    return mine.get()


def _score_waiting() -> None:
    waiting = _waiting.copy()
    _waiting.clear()
    try:
        for outcome in score_records(list(waiting), tables=True):
            waiting[outcome.record].set(outcome)
    except Exception as error:
        for one in waiting.values():
            one.set_exception(error, (type(error), error, error.__traceback__))
