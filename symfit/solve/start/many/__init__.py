"""Find the minima of a batch's curves, each with the help of those that are solved already."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symfit.data.rows.chunk import Curves, Indices
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.outcome import Outcome
from symfit.solve.evidence import is_clear
from symfit.solve.problem import Problem
from symfit.solve.start.many.donors import Donors
from symfit.solve.start.many.lot import Lot
from symfit.solve.threads import share_out

# The first curves are fitted alone. Each later lot is so many times larger, and borrows from all
# before it, up to a size that still keeps the working memory small.
_FIRST_LOT, _GROWTH, _LARGEST_LOT = 3, 3, 2048
# Lots up to this size are searched whatever their residuals show, to find the kinds of minimum.
_SURVEYED_LOT = 27


def borrow_and_search(
    problem: Problem,
    curves: Curves,
    which: Indices,
    best: Outcome,
    effort: Effort,
    fit_alone: Callable[[Indices], None],
) -> None:
    """Write the fits of these curves to `best`. Those that stay in doubt are fitted alone."""
    donors = Donors(problem, curves, int(which[curves.sizes[which].argmax()]))
    is_known = best.has_signs(tasks.SOUND, lacking=tasks.WEAK | tasks.PATTERNED)
    known = np.flatnonzero(is_known)[:: max(int(is_known.sum()) // _LARGEST_LOT, 1)]
    donors.add(known, best.params[known])
    # In mixed order, so that the first lots hold curves of all kinds.
    which, size = np.random.default_rng(0).permutation(which), _FIRST_LOT
    while len(which) and (size < _LARGEST_LOT or not donors):
        lot, which = np.sort(which[:size]), which[size:]
        if donors:
            search = Lot(problem, curves, lot, best, effort)
            fit_alone(search.settle(donors, is_survey=size <= _SURVEYED_LOT))
        else:
            fit_alone(lot)
        lot, size = lot[is_clear(problem, best[lot])], min(_GROWTH * size, _LARGEST_LOT)
        donors.add(lot, best.params[lot])

    # There are donors enough by now, so the other lots can go side by side.
    which, doubtful, on_one_thread = np.sort(which), [which[:0]], replace(problem, threads=1)

    @np.errstate(all="ignore")
    def settle(first: int) -> None:
        search = Lot(on_one_thread, curves, which[first : first + _LARGEST_LOT], best, effort)
        doubtful.append(search.settle(donors, is_survey=False))

    share_out(settle, range(0, len(which), _LARGEST_LOT), problem.threads)
    fit_alone(np.concatenate(doubtful))
