"""Say when the residuals of a batch contradict its noise more often than chance would have them."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.fitted import Fitted
from symfit.inference.uncertainty.adequacy import noise_doubts

# So many groups are tested at most, which shows a fault that a fifth of them have.
_MOST_TESTED = 50
# At most this share of sound fits gets a note, and no larger a share of sound batches may.
_FALSE_ALARMS = 0.01
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def _fewest_to_tell(tested: int) -> int:
    """The count of groups with a note that a sound batch reaches seldom enough."""
    reached, count = 1.0, 0
    while reached > _FALSE_ALARMS and count < tested:
        chance = _FALSE_ALARMS**count * (1 - _FALSE_ALARMS) ** (tested - count)
        reached, count = reached - math.comb(tested, count) * chance, count + 1
    return count


def _sampled(total: int) -> list[int]:
    """One from each stretch, at an irregular place, so that no column of a plate stands for all."""
    ends = np.linspace(0, total, min(total, _MOST_TESTED) + 1).astype(int)
    shares = np.arange(len(ends) - 1) * _GOLDEN_RATIO % 1
    return (ends[:-1] + (shares * np.diff(ends)).astype(int)).tolist()


def batch_notes(fits: FittedMany, at_hand: int) -> list[str]:
    """Only the first `at_hand` curves are looked at."""
    converged = np.flatnonzero(np.ravel(fits.status) == "converged")
    tested = converged[_sampled(int((converged < at_hand).sum()))].tolist()
    doubts = [doubt for curve in tested for doubt in noise_doubts(Fitted(*fits.one(curve)))]
    counts = Counter(doubt.in_general for doubt in doubts if doubt.in_general)
    groups = f"{len(tested)} {'sampled ' * (len(tested) < len(converged))}group"
    return [
        *dict.fromkeys(doubt.note for doubt in doubts if not doubt.in_general),
        *(
            f"In {count} of {groups}{'s' * (len(tested) != 1)} {finding}"
            for finding, count in counts.most_common()
            if count >= _fewest_to_tell(len(tested))
        ),
    ]
