"""A fit apart from its rows: the model, what is minimised, and the limits on the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from symfit.codegen.kernel import Kernel, kernel_of
from symfit.data.table import Floats
from symfit.engine.calls import Engine, Posed
from symfit.engine.core.shape import Shape
from symfit.engine.outcome import Outcome
from symfit.formula.equation import Equation
from symfit.formula.structure.passive import sizes_of
from symfit.formula.structure.roles import Roles, roles_of
from symfit.lazy import lazy
from symfit.noise import Noise

# A circuit with a negative resistance or capacitance often fits a little better than the real one.
# So each negative size counts as this many times the error, up to so many of them.
_HANDICAP, _MOST_HANDICAPS = 1.5, 2
# A fit holds a few sets of parameters, and a profile each one in turn.
_KEPT_HOLDINGS = 16


@dataclass(frozen=True, eq=False)
class Problem:
    equation: Equation
    noise: Noise
    start: Floats  # NaN where none was given; a fixed parameter's value
    fixed: Any  # a mask
    lower: Floats
    upper: Floats
    threads: int = 1
    may_centre: bool = True  # not as the least squares of a likelihood, whose outcomes it reads
    give: float = 0.0  # of the wall round a likelihood's domain, where a larger fit sets it
    is_reduced: bool = False  # other parameters are solved inside it, so none is linear any more
    shape: Shape | None = None  # where the parameters are other than the formula's own
    factors: Floats | None = (
        None  # that even out the responses' noise, where they are given or begun from
    )
    prefers_positive: bool = True  # sizes of a complex model; not if a start is negative
    # Those of `peaks(…)`, while it is open which sign they all have. A solve keeps its start's.
    areas: tuple[int, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def kernel(self) -> Kernel:
        """Looked up each time, so that a result keeps no machine code loaded."""
        return kernel_of(self.equation, self.noise.criterion, self.may_centre)

    @property
    def engine(self) -> Engine:
        engine = self.kernel.engine
        return engine if self.shape is None else engine.reshaped(self.shape)

    @lazy
    def is_centred(self) -> bool:
        return self.kernel.is_centred

    @lazy
    def posed(self) -> Posed:
        goal, noise = self.engine.goal(), self.noise
        goal.is_held[:], goal.is_linear[:] = self.fixed | self.is_threshold, self.is_linear
        goal.is_signal[:], goal.is_variance_known = self.engine.shape.is_signal, noise.is_known
        goal.lower[:], goal.upper[:], goal.is_rounded = self.lower, self.upper, self.is_reduced
        goal.levels, goal.give = self.levels, self.give
        if self.factors is not None:
            goal.factors[:] = self.factors
        if noise.loss:
            goal.loss, goal.tuning, goal.bend = noise.loss.code, noise.loss.tuning, noise.bend or 0
        return Posed(goal, noise.weighting, self.threads)

    @lazy
    def levels(self) -> int:
        """How many noise levels the fit estimates: one in all, or one for each response."""
        is_given = self.noise.is_known or (self.factors is not None and not self.is_reduced)
        return 1 if is_given or self.noise.is_pooled else len(self.equation.responses)

    @lazy
    def is_linear(self) -> Any:
        return np.array(self.engine.shape.is_linear) & (not self.is_reduced)

    @lazy
    def is_threshold(self) -> Any:
        return np.array(self.kernel.blueprint.is_threshold) & ~self.fixed

    @lazy
    def has_thresholds(self) -> bool:
        return bool(self.is_threshold.any())

    @lazy
    def is_shape(self) -> Any:
        """The free parameters that do not enter linearly: those that need a start value."""
        return ~(self.is_linear | self.fixed)

    @lazy
    def is_bounded(self) -> Any:
        return np.isfinite([self.lower, self.upper]).any(axis=0)

    @lazy
    def is_limited(self) -> bool:
        """Whether any parameter is fixed or has a bound."""
        return bool((self.fixed | self.is_bounded).any())

    @lazy
    def free_count(self) -> int:
        return int((~self.fixed).sum())

    @lazy
    def free_places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.equation.parameters) if not self.fixed[j]}

    @lazy
    def roles(self) -> Roles:
        return roles_of(self.equation, tuple(self.plain.engine.shape.is_linear))

    def merit(self, fit: Outcome) -> Any:
        """What is smaller for the better fit. Robust losses compare only at one scale."""
        if self.noise.loss and not self.noise.bend:
            return fit.robust_scale**2 * fit.rows * self.handicap(fit)
        return fit.objective * self.handicap(fit)

    @lazy
    def sizes(self) -> Any:
        """The places of the parameters that should be positive, where the fit allows."""
        is_size = np.array(sizes_of(self.equation)) & ~self.fixed & (self.upper > 0)
        return np.flatnonzero(is_size & self.prefers_positive)

    def handicap(self, fit: Outcome) -> Any:
        if not len(self.sizes):
            return 1.0
        count = (fit.params[..., self.sizes] < 0).sum(axis=-1)
        return _HANDICAP ** np.minimum(count, _MOST_HANDICAPS)

    def for_starts(self, starts: Floats) -> Problem:
        """One who starts a size below zero has no objection to that."""
        if len(self.sizes) and (starts[..., self.sizes] < 0).any():
            return self._of_any_sign
        return self

    @lazy
    def _of_any_sign(self) -> Problem:
        return replace(self, prefers_positive=False)

    @lazy
    def zero_start(self) -> Floats:
        """All that a model needs to start from if no free parameter is nonlinear."""
        return np.nan_to_num(self.start)

    def holding(self, held: Any) -> Problem:
        """Remembered, since posing a problem takes longer than a small fit."""
        fixed, known = self.fixed | held, self._holdings
        if (found := known.get(key := fixed.tobytes())) is None:
            if len(known) >= _KEPT_HOLDINGS:
                known.clear()
            found = known[key] = replace(self, fixed=fixed)
        return found

    @lazy
    def _holdings(self) -> dict[bytes, Problem]:
        return {}

    def holding_one(self, j: int) -> Problem:
        return self.holding(np.arange(len(self.fixed)) == j)

    @property
    def ranges(self) -> Floats:
        """The lowest values that the bounds and the fixed values allow, and then the highest."""
        return np.where(self.fixed, self.start, [self.lower, self.upper])

    @lazy
    def unbounded(self) -> Problem:
        widest = np.full(len(self.fixed), np.inf)
        lower, upper = np.where(self.fixed, self.start, [-widest, widest])
        return replace(self, lower=lower, upper=upper)

    def signs_left(self, areas: Sequence[int]) -> list[float]:
        """Those that the fixed values and the bounds allow all of these parameters to have."""
        lowest, highest = self.ranges[:, list(areas)]
        reaches = {1.0: highest, -1.0: -lowest}
        return [sign for sign, reach in reaches.items() if (reach >= 0).all() and reach.any()]

    def signed(self, sign: float, areas: Sequence[int]) -> Problem:
        lower, upper = self.lower.copy(), self.upper.copy()
        for j in areas:
            lower[j], upper[j] = np.clip(sorted((0.0, sign * np.inf)), lower[j], upper[j])
        return replace(self, lower=lower, upper=upper, areas=())

    @lazy
    def peaks_and_dips(self) -> tuple[Problem, Problem]:
        return self.signed(1.0, self.areas), self.signed(-1.0, self.areas)

    def signed_as(self, params: Floats) -> Problem:
        """With the areas held to the sign that they have here."""
        if not self.areas:
            return self
        return self.peaks_and_dips[int(params[list(self.areas)].sum() < 0)]

    def at_bend(self, bend: float) -> Problem:
        """With the robust loss's scale given."""
        return replace(self, noise=replace(self.noise, bend=bend))

    def at_factors(self, factors: Floats) -> Problem:
        """With the ratios of the responses' noise levels given."""
        return self if self.levels == 1 else replace(self, factors=factors.copy())

    def at_scales_of(self, fit: Outcome) -> Problem:
        """For a robust loss, which compares between fits only so."""
        return self.at_bend(float(fit.robust_scale)).at_factors(fit.factors)

    @lazy
    def without_loss(self) -> Problem:
        return replace(self, noise=replace(self.noise, loss=None, bend=None))

    @lazy
    def only_linear(self) -> Problem:
        return self.plain.holding(self.plain.is_shape)

    @property
    def plain(self) -> Problem:
        """The same under least squares. It draws the same curve from the same outcome."""
        return self if self.noise.plain is self.noise else self._plain

    @lazy
    def _plain(self) -> Problem:
        may_centre = self.may_centre and not self.noise.criterion
        return replace(self, noise=self.noise.plain, may_centre=may_centre)

    def names(self, mask: Any) -> list[str]:
        return [name for name, is_chosen in zip(self.equation.parameters, mask) if is_chosen]
