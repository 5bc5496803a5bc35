"""The numbers of many finished fits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from symfit.data.rows.groups import Groups, Part
from symfit.data.rows.stores import GivenRows, Rows
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.errors import SymfitError
from symfit.solve.batch import solve_batch, statuses
from symfit.solve.diagnose import Verdict, diagnose, explains_nothing, refuse_not_finite
from symfit.solve.outcome import Outcome, outcome_width, stacked
from symfit.solve.passes import solve_rows
from symfit.solve.problem import Effort, Problem
from symfit.solve.shared import solve_shared
from symfit.solve.single import COARSE, Solution, check_enough_rows, is_plainly_good


def _describe(part: Part) -> tuple[Sequence[Any], Any, Any, int]:
    return part.labels, np.diff(part.curves.spans)[:, 0], part.dropped, part.unlabelled


def _solve_part(
    problem: Problem, steps: int | None, part: Part, starts: Floats
) -> tuple[Outcome, Any]:
    fits = solve_batch(problem, part.curves, starts, steps)
    return fits, statuses(problem, part.curves, fits, bool(steps))


class FittedMany:
    """Each array has one entry a curve."""

    def __init__(
        self, problem: Problem, groups: Groups, starts: Floats, is_shared: Any, steps: int | None
    ) -> None:
        self.problem, self.source_groups, self.equation = problem, groups, problem.equation
        labels, sizes, dropped, unlabelled = zip(*groups.map(_describe))
        self.groups: Sequence[Any] = (
            labels[0] if len(labels) == 1 else [g for p in labels for g in p]
        )
        self.n, self.dropped = np.concatenate(sizes), np.concatenate(dropped)
        self.unlabelled: int = sum(unlabelled)
        self._firsts = np.cumsum([0, *map(len, labels)])
        if starts.ndim == 2 and len(starts) != len(self):
            raise SymfitError(
                f"A start needs one value, or one for each of the {len(self)} curves."
            )
        by_part = np.split(np.broadcast_to(starts, (len(self), len(is_shared))), self._firsts[1:-1])

        self.shared = problem.names(is_shared)
        self.warnings: list[str] = []
        if self.shared:
            self.outcome, verdict = solve_shared(problem, groups, is_shared, by_part, steps)
            is_determined = self.outcome.is_sound | (verdict.status != "converged")
            self.status = np.where(is_determined, verdict.status, "undetermined").astype("U12")
            self.status[self.outcome.status >= at.NOT_FINITE] = "failed"
            self.warnings += verdict.warnings
        else:
            outcomes, names = zip(*groups.map(partial(_solve_part, problem, steps), by_part))
            self.outcome, self.status = stacked(outcomes), np.concatenate(names)
        self.params = dict(zip(self.equation.parameters, self.outcome.params.T))
        self.stderr = dict(zip(self.equation.parameters, self.outcome.stderr.T))
        self.sse, self.dof = self.outcome.sse, self.outcome.dof
        self._count_troubles()

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def total_sse(self) -> float:
        """Over the curves that could be fitted."""
        return float(np.nansum(self.sse))

    @property
    def total_dropped(self) -> int:
        """Rows with no group are among them."""
        return int(self.dropped.sum()) + self.unlabelled

    @property
    def r2(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.outcome.sst > 0, 1 - self.sse / self.outcome.sst, np.nan)

    @property
    def by(self) -> str | None:
        """The header of the column that names the groups."""
        reading = self.source_groups.reading
        return (
            None if reading.binding.by is None else reading.table.columns[reading.binding.by].name
        )

    def _count_troubles(self) -> None:
        is_converged = self.status == "converged"
        endings = np.unique(self.status[~is_converged])
        troubles = {f"ended as {name}": self.status == name for name in endings}
        if not self.shared:
            troubles["fit no better than a constant"] = explains_nothing(self.problem, self.outcome)
        for trouble, is_affected in troubles.items():
            if len(curves := np.flatnonzero(is_affected)):
                names = ", ".join(str(self.groups[i]) for i in curves[:5])
                names += ", …" if len(curves) > 5 else ""
                self.warnings.append(f"{len(curves):,} of {len(self):,} curves {trouble}: {names}.")

    def one(self, curve: int) -> tuple[Problem, Rows, Solution]:
        """All that makes a single fit of one curve."""
        index = int(np.searchsorted(self._firsts, curve, side="right")) - 1
        groups, problem, brief = self.source_groups, self.problem, self.outcome[curve]
        chunk = groups.part(index).curves.one(curve - self._firsts[index])
        rows = GivenRows(chunk, groups.reading, groups.origins, self.dropped[curve])
        outcome = Outcome(np.full(outcome_width(problem.kernel, at.DETAILED), np.nan), brief.count)
        if self.status[curve] == "failed":
            outcome.values[at.ROWS] = chunk.size
            return problem, rows, Solution(outcome, Verdict("failed", (self._why_failed(rows),)))
        if self.shared:
            outcome = Outcome(brief.values.copy(), brief.count)
            warnings = () if brief.is_sound else diagnose(problem, None, brief).warnings
        else:
            # A batch keeps no details, so find them again. A polynomial does so from the start.
            effort = Effort(COARSE, 200 if problem.kernel.basis else 0)
            outcome = solve_rows(problem, rows, brief.params.copy(), effort)
            is_good = is_plainly_good(brief) and not problem.has_thresholds
            warnings = () if is_good else diagnose(problem, None, brief).warnings
        brief_width = outcome_width(problem.kernel, at.BRIEF)
        outcome.values[:brief_width] = brief.values[:brief_width]
        return problem, rows, Solution(outcome, Verdict(str(self.status[curve]), warnings))

    def _why_failed(self, rows: GivenRows) -> str:
        try:
            check_enough_rows(self.problem, rows.chunk.size)
            if rows.chunk.weights is not None and (rows.chunk.weights <= 0).any():
                return "A sigma or a weight is not positive."
            refuse_not_finite(self.problem, rows, self.problem.start)
        except SymfitError as error:
            return str(error)
