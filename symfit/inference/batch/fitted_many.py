"""The numbers of many finished fits."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from symfit.data.rows.chosen import ChosenGroups, GatheredGroups
from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.groups import Groups, Part, thinned
from symfit.data.rows.stores import Rows
from symfit.data.selection.headers import shown
from symfit.data.selection.labels import label_parts
from symfit.data.table import COPIED_BYTES, Floats
from symfit.engine.core.state import FEW_ROWS
from symfit.errors import SymfitError, spelled
from symfit.inference.estimate import Estimate, Labels, labels_of
from symfit.inference.fitted import Fitted
from symfit.inference.responses import Figures, by_response
from symfit.lazy import lazy
from symfit.solve.judge import STATUS_OF, Trouble
from symfit.solve.many import Solutions
from symfit.solve.problem import Problem
from symfit.solve.refusal import (
    check_enough_observations,
    check_enough_rows,
    check_no_underflow,
    refuse_not_finite,
)
from symfit.solve.single import Solution
from symfit.solve.tidy import equivalents_of_each
from symfit.solve.verdict import Verdict, worded

_MOST_NAMED = 5
# With fewer rows of a curve than this, its noise would be drawn too roughly.
_FEWEST_KEPT = 32
# To be fitted again and again, up to so many rows are fetched: a pass elsewhere would take longer.
_MOST_GATHERED = 1_000_000


def _noise_samples(groups: Groups, sizes: Any) -> Chunk | list[Curves] | None:
    """Rows that tell the noise along each curve: one chunk for all, or the curves of each part.

    If there are too many curves for that, a prediction interval needs the rows themselves.
    """
    if common := groups.common_weights():
        return common.spread(FEW_ROWS).copy()
    size = min(COPIED_BYTES // (8 * len(groups.reading.columns) * len(sizes)), FEW_ROWS)
    return groups.map(partial(thinned, size)) if size >= min(_FEWEST_KEPT, sizes.max()) else None


def _equivalents_in(problem: Problem, part: Part, given: tuple[Floats, Any]) -> list[Any]:
    params, is_converged = given
    curves = part.curves.some(is_converged)
    found = iter(equivalents_of_each(problem, curves, params[is_converged]))
    return [next(found).tolist() if has_any else [] for has_any in is_converged]


class FittedMany:
    """Each array has one entry a curve. It is the caller's own: editing it changes no result."""

    def __init__(self, problem: Problem, groups: Groups, solutions: Solutions) -> None:
        labels = labels_of(groups.reading, groups.origins, groups.left_out)
        shape = groups.arrays.shape if groups.arrays else (len(solutions.labels),)
        self._take(problem, labels, solutions, shape)
        self._groups = groups
        needs_samples = self.noise.is_given_by_row and groups.is_borrowed
        self._samples = _noise_samples(groups, solutions.sizes) if needs_samples else None

    def _take(
        self, problem: Problem, labels: Labels, solutions: Solutions, shape: tuple[int, ...]
    ) -> None:
        self.problem, self.equation, self.noise = problem, problem.equation, problem.noise
        self.outcome, self.shared = solutions.outcome, problem.names(solutions.is_shared)
        self.labels, self._solutions, self.shape = labels, solutions, shape
        self._profiles: dict[float, Floats] = {}  # by level: the report and a file may both ask

    def __len__(self) -> int:
        return len(self._solutions.labels)

    def unedited(self) -> Self:
        """The same, without the arrays that the caller has been given, and with the curves in
        one line. Reports read this."""
        twin = copy.copy(self)
        twin.shape = (len(self),)
        for name in vars(self):
            if isinstance(getattr(FittedMany, name, None), lazy):
                delattr(twin, name)
        return twin

    def mapped(self, values: Any) -> Any:
        """The curves' axis as the axes of a cube, in an array or in a record of arrays."""
        if isinstance(values, dict):
            return {name: self.mapped(each) for name, each in values.items()}
        if isinstance(values, tuple):
            return type(values)(*map(self.mapped, values))
        return values.reshape(self.shape + values.shape[1:])

    def _by_parameter(self, values: Floats) -> dict[str, Floats]:
        return dict(zip(self.equation.parameters, values.T.copy().reshape(-1, *self.shape)))

    @lazy
    def params(self) -> dict[str, Floats]:
        return self._by_parameter(self.outcome.params)

    @lazy
    def stderr(self) -> dict[str, Floats]:
        return self._by_parameter(self.outcome.stderr)

    @lazy
    def status(self) -> Any:
        return self.mapped(STATUS_OF[self._solutions.rulings.trouble])

    @property
    def has_failed(self) -> Any:
        """In one line, whatever the shape."""
        return self._solutions.rulings.trouble == Trouble.FAILED

    @lazy
    def groups(self) -> Sequence[Any]:
        return self._solutions.labels[:]

    @lazy
    def n(self) -> Any:
        return self.mapped(self._solutions.sizes.copy())

    @lazy
    def dropped(self) -> Any:
        return self.mapped(self._solutions.dropped.copy())

    @lazy
    def sse(self) -> Floats:
        return self.mapped(self.outcome.plain_sse.copy())

    @lazy
    def deviance(self) -> Floats:
        return self.mapped(self.outcome.plain_deviance + (0.0 if self.noise.name else np.nan))

    @lazy
    def dof(self) -> Floats:
        return self.mapped(self.outcome.dof.copy())

    @lazy
    def total_sse(self) -> float:
        """Over the curves that could be fitted."""
        return float(np.nansum(self.outcome.plain_sse))

    @property
    def total_dropped(self) -> int:
        """Rows with no group are among them."""
        return int(self._solutions.dropped.sum()) + self._solutions.unlabelled

    @property
    def r2(self) -> Floats:
        if self.equation.is_implicit:
            return np.full(len(self), np.nan)
        with np.errstate(all="ignore"):
            r2 = np.where(self.outcome.sst > 0, 1 - self.outcome.sse / self.outcome.sst, np.nan)
        return self.mapped(r2)

    @property
    def responses(self) -> dict[str, Figures]:
        """By name: each one's `n`, `sse`, `noise` and `r2`."""
        return self.mapped(by_response(self.problem, self.outcome))

    @property
    def left_out(self) -> int:
        """How many rows do not meet the condition."""
        return self.labels.left_out

    @property
    def by(self) -> str | tuple[str, ...] | None:
        """The header of the column that names the groups; a tuple if several do."""
        headers = tuple(map(self.labels.header, self.labels.binding.by))
        return headers if headers[1:] else headers[0] if headers else None

    @property
    def group_headers(self) -> list[str]:
        """One for each column of labels in a table of the curves."""
        return list(map(self.labels.header, self.labels.binding.by)) or ["curve"]

    def group_cells(self, curve: int) -> list[str]:
        """A curve's label as it is shown under those headers."""
        return list(map(shown, label_parts(self._solutions.labels[curve])))

    def title(self, curve: int) -> str:
        pairs = zip(map(shown, self.group_headers), self.group_cells(curve))
        return ", ".join(map(" ".join, pairs))

    @property
    def warnings(self) -> list[str]:
        solutions = self._solutions
        labels, rulings, joint = solutions.labels, solutions.rulings, solutions.joint
        warnings = [spelled(warning) for warning in joint.warnings] if joint else []
        if not (np.count_nonzero(rulings.trouble) or np.count_nonzero(rulings.explains_nothing)):
            return warnings
        troubled = np.flatnonzero(rulings.trouble)
        endings = STATUS_OF[rulings.trouble[troubled]]
        found = {f"ended as {name}": troubled[endings == name] for name in sorted(set(endings))}
        found["fit no better than a constant"] = np.flatnonzero(rulings.explains_nothing)
        for trouble, curves in found.items():
            if len(curves):
                names = ", ".join("/".join(label_parts(labels[i])) for i in curves[:_MOST_NAMED])
                names += ", …" if len(curves) > _MOST_NAMED else ""
                warnings.append(f"{len(curves):,} of {len(self):,} curves {trouble}: {names}.")
        return warnings

    def equivalents_by_curve(self) -> list[Any]:
        """What each curve's result would list, found for all at once."""
        solutions, problem = self._solutions, self.problem
        if not problem.is_shape.any():
            return [[]] * len(self)
        if self.shared:  # one group cannot change what all have in common
            problem = problem.holding(solutions.is_shared)
        given = self.outcome.params, STATUS_OF[solutions.rulings.trouble] == "converged"
        by_part = list(zip(*(np.split(each, solutions.firsts[1:-1]) for each in given)))
        try:
            found = self._groups.map(partial(_equivalents_in, problem), by_part)
        except SymfitError:  # the rows are out of reach, and each curve's result does without
            return [Fitted(*self.one(curve)).other_sets for curve in range(len(self))]
        return [sets for part in found for sets in part]

    def to_refit(self) -> FittedMany:
        """With errors that compare between fits. It is refused if the rows have changed."""
        if self._groups.is_borrowed:
            _ = Fitted(*self.one(int((self.status != "failed").argmax()))).rows
        is_small = self._solutions.sizes.sum() <= _MOST_GATHERED
        groups = GatheredGroups(self._groups) if is_small else self._groups
        if not (self.noise.weighing and self.noise.weighing.has_fit):
            return FittedMany(self.problem, groups, self._solutions) if is_small else self
        from symfit.inference.batch.frozen import frozen

        return FittedMany(*frozen(self.problem, groups, self._solutions))

    def chosen(self, is_chosen: Any, factors: Floats | None = None) -> ChosenGroups:
        """Some of the curves, to fit again. `factors` multiply their weights."""
        return ChosenGroups(self._groups, self._solutions.firsts, is_chosen, factors)

    def one(self, curve: int) -> tuple[Estimate, Rows]:
        """One curve's estimate, and its rows."""
        solutions, problem, outcome = self._solutions, self.problem, self.outcome[curve].copy()
        part = int(np.searchsorted(solutions.firsts, curve, side="right")) - 1
        place, kept = curve - solutions.firsts[part], self._samples
        rows = self._groups.one(part, place)
        sample = kept[part].one(place) if isinstance(kept, list) else kept
        ruling = solutions.rulings.of(curve)
        if ruling.trouble == Trouble.FAILED:
            outcome.rows = solutions.sizes[curve]
            verdict = Verdict("failed", (self._why_failed(rows, outcome.rows),))
        else:
            verdict = worded(problem, outcome, ruling)
        joint_sse = self.total_sse if self.shared else None
        solution, dropped = Solution(outcome, verdict, sample=sample), int(solutions.dropped[curve])
        return Estimate(problem, solution, self.labels, dropped, joint_sse, (*self.shared,)), rows

    def _why_failed(self, rows: Rows, size: int) -> str:
        try:
            check_enough_rows(self.problem, size)
            if self.problem.levels > 1 and not self.shared:
                parts = rows.whole().variables[len(self.equation.variables)].astype(np.intp)
                counts = np.bincount(parts, minlength=len(self.equation.parts))
                check_enough_observations(self.problem, counts.astype(np.float64))
            if (weights := rows.head().weights) is not None and (weights <= 0).any():
                return "A sigma or a weight is not positive."
            check_no_underflow(rows, 0.0)
            refuse_not_finite(self.problem, rows, self.problem.start)
        except SymfitError as error:
            return error.message
