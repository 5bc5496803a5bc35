"""A shared fit is the same whatever the order of the groups, and whichever are blank."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import symfit
from symfit.data.rows.groups import Groups

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
X = np.linspace(0, 10, 60)
PEAK = "a*exp(-(x-m)**2/(2*s**2))+b*x+c"
# The shared parameters' true values, and the columns that the groups' own multiply.
MODELS = {
    PEAK: ({"m": 6.3, "s": 0.3}, lambda m, s: [np.exp(-((X - m) ** 2) / (2 * s**2)), X, X**0]),
    "a*sin(w*x)+b*cos(w*x)": ({"w": 9.1}, lambda w: [np.sin(w * X), np.cos(w * X)]),
}


def plate(model, count, live, baseline=0.0):
    truth, columns = MODELS[model]
    rng = np.random.default_rng(count)
    curves = rng.normal(0, 0.1, (count, len(X))) + baseline * rng.normal(size=(count, 1)) * X
    curves[live] += rng.uniform(1, 2, (count, 1))[live] * columns(**truth)[0]
    return curves


def assert_at_minimum(fits, model, curves):
    """Against variable projection from the true values."""
    truth, columns = MODELS[model]

    def misses(values):
        design = np.column_stack(columns(*values))
        return (design @ np.linalg.lstsq(design, curves.T)[0] - curves.T).ravel()

    peer = least_squares(misses, [*truth.values()], xtol=1e-14, ftol=1e-14)
    assert fits.total_sse == pytest.approx(2 * peer.cost, rel=1e-8)
    assert_allclose([fits.params[name][0] for name in truth], peer.x, rtol=1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("count", "live"), [(48, slice(1, None, 2)), (96, slice(3, None, 4)), (400, [277])]
)
def test_blank_groups_in_any_order(model, count, live):
    curves, shared = plate(model, count, live), [*MODELS[model][0]]
    fits = symfit.fit_many(model, x=X, y=curves, shared=shared)
    assert_at_minimum(fits, model, curves)
    order = np.random.default_rng(0).permutation(count)
    shuffled = symfit.fit_many(model, x=X, y=curves[order], shared=shared)
    assert_allclose(shuffled.params["a"], fits.params["a"][order], atol=1e-6)


@pytest.mark.parametrize("robust", [None, "huber"])
@pytest.mark.parametrize("start", [None, {"m": 2, "s": 0.3, "a": 1, "b": 0, "c": 0}])
def test_one_live_group_that_the_baselines_hide(start, robust):
    curves = plate(PEAK, 300, [113], baseline=2.0)
    fits = symfit.fit_many(PEAK, x=X, y=curves, shared="m,s", start=start, robust=robust)
    assert fits.params["m"][0] == pytest.approx(6.3, abs=0.15)
    if not robust:
        assert_at_minimum(fits, PEAK, curves)


class Divided(Groups):
    """The same curves in several parts, as a cluster holds them."""

    def map(self, function, each=None):
        whole, edges = self._part, [0, 1, 20, 21, 70, len(self._part.labels)]
        answers = []
        for i, part in enumerate(map(slice, edges, edges[1:])):
            own = whole._replace(
                curves=whole.curves._replace(spans=whole.curves.spans[part]),
                labels=whole.labels[part],
                dropped=whole.dropped[part],
            )
            answers.append(function(own, *([each[i]] if each else [])))
        return answers


@pytest.mark.parametrize("live", [[], [0], [20], [77]])
def test_the_division_into_parts_has_no_say(live, monkeypatch):
    """With no live group any minimum would do, so only the same search finds the same one."""
    curves = plate(PEAK, 90, live, baseline=1.0)
    whole = symfit.fit_many(PEAK, x=X, y=curves, shared="m,s")
    monkeypatch.setattr("symfit.data.rows.groups.Groups", Divided)
    divided = symfit.fit_many(PEAK, x=X, y=curves, shared="m,s")
    assert divided.total_sse == pytest.approx(whole.total_sse, rel=1e-9)
    assert_allclose(divided.params["m"], whole.params["m"], rtol=1e-4)


def test_blank_groups_whose_own_peaks_run_away_do_not_stall_the_rest():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 50)
    curves = rng.normal(0, 0.1, (40, 50)) + rng.normal(0, 1, (40, 1))
    curves[7] += 1.5 * np.exp(-((x - 4) ** 2) / (2 * 0.35**2))
    fits = symfit.fit_many("a*exp(-(x-m)**2/(2*s**2))+c", x=x, y=curves, shared="s")
    assert fits.status[7] == "converged"
    assert abs(fits.params["s"][0] - 0.35) < 3 * fits.stderr["s"][0] < 0.1
    assert fits[0].residual_sd ** 2 == pytest.approx(fits.total_sse / fits.dof[0], rel=1e-6)
