"""PyPI's mirt on a workload, with its best settings."""

import mirt
import numpy as np
from mirt.equating import true_score_equating
from mirt.models import GeneralizedPartialCredit, MixedItemModel, ThreeParameterLogistic

from benchmarks.workloads import D, Workload

MOST_CELLS = 10_000_000  # It takes a cell for every item used, so it gets fewer records.


def three_pl(parameters: np.ndarray) -> ThreeParameterLogistic:
    a, b, c = parameters
    model = ThreeParameterLogistic(len(a))
    model.set_parameters(discrimination=D * a, difficulty=b, guessing=c)
    model._is_fitted = True
    return model


class Peer:
    """Its time grows with its model, so `trimmed` drops the items that no record uses.

    Neither building the model nor spreading the responses into its matrix is timed.
    """

    def __init__(self, work: Workload, most: int = 20_000, trimmed: bool = True) -> None:
        self.work = work
        used = np.unique(work.items[:most]) if trimmed else np.arange(work.pool)
        self.records = min(work.records, most, MOST_CELLS // len(used))
        self.responses = np.full((self.records, len(used)), -1)
        columns = np.searchsorted(used, work.items[: self.records])
        np.put_along_axis(self.responses, columns, work.scores[: self.records], axis=1)
        partial = work.is_partial[used]
        self.model = three_pl(work.parameters[:, used[~partial]])
        if partial.any():
            credit = GeneralizedPartialCredit(int(partial.sum()), 4)
            rows = used[partial]
            credit.set_parameters(
                discrimination=D * work.parameters[0, rows], steps=work.steps[rows]
            )
            credit._is_fitted = True
            parts = [(self.model, np.flatnonzero(~partial)), (credit, np.flatnonzero(partial))]
            self.model = MixedItemModel(parts)
            self.model._is_fitted = True

    def theta(self, **settings: object) -> np.ndarray:
        return mirt.fscores(self.model, self.responses, **settings).theta.ravel()


class OneTest:
    """The peer's model of one record's own items, and of the reference test."""

    def __init__(self, work: Workload, n: int) -> None:
        self.model, self.scores = three_pl(work.parameters[:, work.items[n]]), work.scores[[n]]
        self.reference = three_pl(work.reference)

    def mle(self) -> float:
        return mirt.fscores(self.model, self.scores, method="ML").theta.item()

    def table(self) -> np.ndarray:
        return true_score_equating(self.model, self.reference).new_scores
