"""Records as the engine reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoring_service.draws import Words
from scoring_service.irt.models import Ints
from scoring_service.records import Record
from scoring_service.records.responses import Code
from scoring_service.scoring.outcomes import as_arrays
from scoring_service.scoring.tally import tally


@dataclass(frozen=True, eq=False)
class History:
    """Of records of one program. Pretest items are not the engine's, and are left out."""

    seeds: Words  # (n_tests,) zero where a record has none
    lengths: Ints  # (n_tests,)
    items: Ints  # (n_tests, longest) rows of the pool, padded with -1
    codes: Ints  # (n_tests, longest) scores or Codes, as the record has them
    responses: Ints  # (n_tests, longest) response indices; -1 where one does not count
    positions: Ints  # (n_tests, longest) each item's place in its record, from 1


def history_of(records: Sequence[Record]) -> History:
    program = records[0].program
    items, codes = as_arrays(records)
    positions = np.arange(1, items.shape[1] + 1) + 0 * items
    if (pretest := codes == Code.PRETEST.value).any():
        order = np.arange(len(items))[:, None], pretest.argsort(axis=1, kind="stable")
        items, codes = np.where(pretest, -1, items)[order], np.where(pretest, 0, codes)[order]
        positions = positions[order]
    lengths = (items >= 0).sum(axis=1)
    items, codes, positions = (one[:, : lengths.max()] for one in (items, codes, positions))
    counted = tally(program, items, codes, finishing=False)
    responses = np.where(counted.items < 0, -1, program.pool.first_response[items] + counted.scores)
    seeds = np.array([record.seed or 0 for record in records], dtype=np.uint64)
    return History(seeds, lengths, items, codes, responses, positions)
