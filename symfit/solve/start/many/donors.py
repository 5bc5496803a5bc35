"""Start values for a curve of a batch, from the curves that are solved already."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Curves, Indices
from symfit.data.table import Floats
from symfit.lazy import lazy
from symfit.solve.problem import Problem
from symfit.solve.start.checks.outliers import all_without_outliers
from symfit.solve.start.draws.responses import Drawers
from symfit.solve.start.draws.states import StateDrawer
from symfit.solve.tidy import tidy
from symfit.solve.tidy.order import signed_mask

# More donors and finer outlines start more curves near their minimum, but take longer to compare.
_MOST_DONORS, _OUTLINE_POINTS = 384, 48
# Each kind of minimum costs every curve one more start, so only the commonest are tried.
_MOST_KINDS = 6
# Outlines are compared so many at a time, which keeps their scores in the processor's cache; in
# products of so few that BLAS does not start threads of its own.
_COMPARED, _STACKED = 512, 16
# A search tries so many donors, and so many starts drawn from the formula besides.
_BANK_DONORS, _BANK_DRAWS = 160, 160


class _Kind(NamedTuple):
    params: Floats
    outlines: Any


class Donors:
    """Minima by their kind: the signs of their shape parameters, and the order of their places.

    Two kinds can draw almost the same curve, as a logistic and its mirror image do. No look at the
    residuals tells which fits better, so each curve starts from a donor of every kind.
    """

    def __init__(self, problem: Problem, curves: Curves, example: int) -> None:
        """`example` is any curve with enough rows. It gives the drawn starts their scales."""
        self.problem, self.curves, self.example = problem, curves, example
        self.points = int(np.clip(np.median(curves.sizes), 2, _OUTLINE_POINTS))
        self._kinds: dict[bytes, _Kind] = {}

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def add(self, which: Indices, params: Floats) -> None:
        problem, roles = self.problem.plain, self.problem.roles
        which, params = which[:_MOST_DONORS], params[:_MOST_DONORS]
        if not len(which):
            return
        curves = self.curves.some(which)
        curves = all_without_outliers(self.problem, params, curves)
        params, outlines = tidy(problem, curves, params, problem.start), self._outlines(which)
        places = params[:, sorted(roles.locations)].argsort(axis=1)
        keys = np.column_stack([params[:, signed_mask(problem)] < 0, places]).astype(np.int16)
        for key in np.array(sorted(set(map(tuple, keys.tolist()))), dtype=np.int16):
            is_alike = (keys == key).all(axis=1)
            new = _Kind(params[is_alike], outlines[is_alike])
            if old := self._kinds.get(key.tobytes()):
                new = _Kind(*(np.vstack(parts)[:_MOST_DONORS] for parts in zip(old, new)))
            self._kinds[key.tobytes()] = new

    def _commonest(self) -> list[_Kind]:
        return sorted(self._kinds.values(), key=lambda kind: -len(kind.params))[:_MOST_KINDS]

    def nearest(self, which: Indices, count: int) -> Floats:
        """For each curve, the most similar donor in each of `count` lots of the commonest kind,
        and in half as many of each other kind."""
        padded = np.append(which, which[:1].repeat(-len(which) % _STACKED))
        stacks, starts = self._outlines(padded).reshape(-1, _STACKED, self.points), []
        for rank, kind in enumerate(self._commonest()):
            lots = min(count // 2 if rank else count, len(kind.params))
            for lot in range(lots):
                library, found = np.ascontiguousarray(kind.outlines[lot::lots].T), []
                for part in np.array_split(stacks, len(which) // _COMPARED + 1):
                    scores = part @ library
                    found.append(np.abs(scores, out=scores).argmax(axis=2))  # of either sign
                starts.append(kind.params[lot::lots][np.concatenate(found).ravel()[: len(which)]])
        return np.stack(starts, axis=1)

    def some(self) -> Floats:
        kinds = self._commonest()
        return np.vstack(
            [kind.params[: _BANK_DONORS // (1 + rank) ** 2] for rank, kind in enumerate(kinds)]
        )

    @lazy
    def drawn(self) -> Floats:
        """Starts that between them cover what the formula can draw on such data."""
        problem, chunk = self.problem.plain, self.curves.one(self.example)
        equation, linear = problem.equation, set(problem.names(problem.is_linear))
        response = equation.observed(chunk.variables, chunk.response)
        known = dict(zip(problem.names(problem.fixed), problem.start[problem.fixed]))
        drawer: Drawers | StateDrawer
        if equation.system:
            drawer = StateDrawer(equation, chunk, response)
        else:
            drawer = Drawers(equation, chunk, response, linear)
        drawn = drawer.draw(_BANK_DRAWS, known, np.ones(chunk.size), {})
        return drawn[np.isfinite(drawn).all(axis=1)]

    def _outlines(self, which: Indices) -> Any:
        """Each curve's shape as a unit vector, whose product with another is their correlation."""
        response, (firsts, lasts) = self.curves.chunk.response, self.curves.spans[which].T
        sizes = lasts - firsts
        sizes = sizes[:1] if (sizes == sizes[0]).all() else sizes
        places = (2 * np.arange(self.points) + 1) * sizes[:, None] // (2 * self.points)
        if (parts := len(self.problem.equation.parts)) > 1:
            # One part after the other, where no cell is empty; otherwise only a poorer likeness.
            places += np.arange(self.points) % parts - places % parts
            places = np.minimum(places, sizes[:, None] - 1)
        values = response.take(firsts[:, None] + places)
        for own in (values[:, part::parts] for part in range(parts) if parts > 1):
            own -= own.mean(axis=1, keepdims=True)
            own /= abs(own).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
        if (
            self.problem.noise.loss and parts == 1
        ):  # a running median, which a lone outlier does not move
            before, middle, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
            middle[:] = np.clip(middle, np.minimum(before, after), np.maximum(before, after))
        values -= values.mean(axis=1, keepdims=True)
        background = self.problem.plain.is_linear.sum() - len(self.problem.roles.amplitudes)
        if background > 1:  # a slope, which would hide the rest and needs no start
            ramp = np.linspace(-1, 1, self.points)
            values -= np.outer(values @ ramp, ramp / (ramp @ ramp))
        values *= 1 / np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
        outlines = values.astype(np.float32)
        outlines[~np.isfinite(outlines[:, 0])] = 0.0
        return outlines
