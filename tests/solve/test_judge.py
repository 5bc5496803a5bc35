"""One fit ends the same way alone, among a few curves, and among many."""

import numpy as np
import pytest
from fit_helpers import CUBIC, DECAY, GAUSSIAN, LINE, decay, gaussian

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
X, YEARS, GROWTH = np.linspace(0, 10, 80), np.linspace(1990, 2020, 80), "a*exp(k*x)"
NOISE = np.random.default_rng(0).normal(0, 0.1, 80)
PEAK, FALL = gaussian(X, 3, 5, 1, 0.5) + NOISE, decay(X, 5, 0.9, 1) + NOISE
FAR = {"start": {"a": 1, "m": 4, "s": 2, "c": 1}}
CASES = {
    "line": (LINE, X, X + NOISE, {}, "converged"),
    "flat line": (LINE, X, NOISE, {}, "converged"),
    "peak": (GAUSSIAN, X, PEAK, {}, "converged"),
    "exact": (DECAY, X, decay(X, 5, 0.9, 1), {}, "converged"),
    "robust": (DECAY, X, FALL + 9 * (NOISE > 0.15), {"robust": "cauchy"}, "converged"),
    "bounded": (DECAY, X, FALL, {"bounds": {"k": (2, 3)}}, "converged"),
    "no rows to spare": (LINE, X[:2], FALL[:2], {}, "converged"),
    "corner": ("a*abs(x - m) + c", X, abs(X - 4) + NOISE, {}, "converged"),
    "jump": ("where(x < t, a, b)", X, (X < 4) + NOISE, {}, "converged"),
    "too few levels": (CUBIC, X // 4, FALL, {}, "undetermined"),
    "product": ("a*b*x", X, 2 * X + NOISE, {}, "undetermined"),
    "one x": (GROWTH, 0 * X + 2, 3 + NOISE, {}, "undetermined"),
    "zeros": (GROWTH, X, 0 * X, {}, "undetermined"),
    "runaway": (DECAY, X, 2 * X + 1, {}, "undetermined"),
    "only noise": (GAUSSIAN, X, NOISE, {}, "undetermined"),
    "only noise, robustly": (GAUSSIAN, X, NOISE, {"robust": "huber"}, "undetermined"),
    "no peak": (GAUSSIAN, X, 0 * X + 1, {}, "undetermined"),
    "out of range": (GROWTH, YEARS, np.exp(YEARS / 2 - 995), {}, "diverged"),
    "cut short": (GAUSSIAN, X, PEAK, FAR | {"steps": 1}, "step_limit"),
}


@pytest.mark.parametrize("count", [2, 100])
@pytest.mark.parametrize("name", CASES)
def test_the_same_ending_alone_and_in_a_batch(name, count):
    model, x, y, options, status = CASES[name]
    alone = symfit.fit(model, x=x, y=y, **options)
    fits = symfit.fit_many(model, x=x, y=np.tile(y, (count, 1)), **options)
    assert alone.status == fits[0].status == fits[-1].status == status
    assert set(fits.status) == {status}
    assert fits[0].warnings == fits[-1].warnings == alone.warnings


def test_a_curve_that_is_refused_alone_fails_in_a_batch_for_the_same_reason():
    y = np.array([FALL, np.where(X > 0.2, np.nan, FALL)])
    with pytest.raises(symfit.SymfitError, match="fewer usable rows") as refusal:
        symfit.fit(DECAY, x=X, y=y[1])
    fits = symfit.fit_many(DECAY, x=X, y=y)
    assert fits.status.tolist() == [fit.status for fit in fits] == ["converged", "failed"]
    assert fits[1].warnings == [str(refusal.value)]


@pytest.mark.parametrize(
    "name", ["peak", "robust", "bounded", "product", "one x", "zeros", "runaway"]
)
def test_the_same_ending_with_every_parameter_shared(name):
    model, x, y, options, status = CASES[name]
    shared = symfit.Model(model).parameters
    fits = symfit.fit_many(model, x=x, y=np.tile(y, (2, 1)), shared=shared, **options)
    assert fits.status.tolist() == [fit.status for fit in fits] == [status] * 2
