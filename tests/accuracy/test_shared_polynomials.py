"""Polynomials with shared coefficients, far from zero, against exact arithmetic."""

import itertools

import numpy as np
import pandas as pd
import pytest
from exact_helpers import column, exact_fit, powers
from module_helpers import emitted
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import least_squares

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
QUADRATIC, CUBIC = "a*x**2+b*x+c", "a*x**3+b*x**2+c*x+d"
GROUPS, ROWS = 3, 14
# Where the rows begin, how far they reach, and how far apart the groups lie.
PLACES = {
    "years": (1990, 30, 0),
    "timestamps": (1.7e9, 3600, 0),
    "seconds": (1.7e9, 2, 0),
    "minutes on different days": (1.7e9, 60, 86400 * 40),
}


def table(first, reach, apart):
    rng = np.random.default_rng(4)
    g, u = np.repeat(np.arange(GROUPS), ROWS), rng.uniform(0, 1, GROUPS * ROWS)
    y = rng.normal(3 + g + 2 * u - 4 * u**2 + u**3, 0.05)
    w = rng.uniform(0.5, 2, len(g))
    return pd.DataFrame({"g": g, "x": first + reach * u + apart * g, "y": y, "w": w})


def exact_joint(frame, names, shared, weights=None, held=None):
    """Values and errors by name, for each group; and the SSE. `held` is by name and group."""
    columns, places = [], {}
    for name, power in zip(names, powers(frame.x, len(names) - 1)[::-1]):
        masks = [frame.g >= 0] if name in shared else [frame.g == g for g in range(GROUPS)]
        places[name] = len(columns) + np.arange(GROUPS) * (name not in shared)
        columns += [power * column(mask) for mask in masks]
    held = {places[name][g]: value for (name, g), value in (held or {}).items()}
    fit = exact_fit(columns, frame.y, weights, held)
    return {name: (fit.params[place], fit.stderr[place]) for name, place in places.items()}, fit.sse


def assert_exact(fits, expected, sse):
    assert set(fits.status) == {"converged"}
    assert fits.total_sse == pytest.approx(sse, rel=1e-10)
    for name, (values, errors) in expected.items():
        assert_allclose(fits.params[name], values, rtol=1e-9, err_msg=name)
        assert_allclose(fits.stderr[name], errors, rtol=1e-9, err_msg=name)


def subsets(names):
    return [s for size in range(len(names)) for s in itertools.combinations(names, size + 1)]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("model", "names"), [(QUADRATIC, "abc"), (CUBIC, "abcd")])
def test_any_subset_shared(model, names, place):
    frame = table(*PLACES[place])
    for shared in subsets(names):
        fits = symfit.fit_many(model, frame, by="g", shared=shared)
        assert_exact(fits, *exact_joint(frame, names, shared))


@pytest.mark.parametrize("shared", ["a", "ab", "bd"])
def test_weights_and_a_fixed_value(shared):
    frame = table(*PLACES["timestamps"])
    fits = symfit.fit_many(CUBIC, frame, by="g", shared=[*shared], weights="w", fix={"c": 0.3})
    held = {("c", g): 0.3 for g in range(GROUPS)}
    assert_exact(fits, *exact_joint(frame, "abcd", shared, frame.w, held))


@pytest.mark.parametrize("place", ["years", "timestamps"])
@pytest.mark.parametrize(("shared", "name"), [("a", "a"), ("ab", "a"), ("ab", "b"), ("abc", "c")])
def test_a_bound_on_a_shared_coefficient(shared, name, place):
    frame = table(*PLACES[place])
    free = exact_joint(frame, "abc", shared)
    value = free[0][name][0][0]
    for low, expected in [
        (value - abs(value), free),
        (
            limit := value + abs(value) / 9,
            exact_joint(frame, "abc", shared, None, {(name, 0): limit}),
        ),
    ]:
        bounds = dict.fromkeys(shared, (-1e30, 1e30)) | {name: (low, None)}
        fits = symfit.fit_many(QUADRATIC, frame, by="g", shared=[*shared], bounds=bounds)
        assert_exact(fits, *expected)


@pytest.mark.parametrize(
    ("shared", "place"), list(itertools.product(["a", "ab"], ["years", "timestamps"]))
)
def test_a_bound_on_each_group_s_own_coefficient(shared, place):
    frame = table(*PLACES[place])
    limit = exact_joint(frame, "abc", shared)[0]["c"][0].max() * 0.9
    fits = symfit.fit_many(QUADRATIC, frame, by="g", shared=[*shared], bounds={"c": (limit, None)})
    feasible = []
    for pinned in subsets(range(GROUPS)):
        found = exact_joint(frame, "abc", shared, None, {("c", g): limit for g in pinned})
        feasible += [found] if (found[0]["c"][0] >= limit).all() else []
    assert_exact(fits, *min(feasible, key=lambda found: found[1]))


def centred_design(g, u):
    """Of a cubic whose two highest coefficients are shared."""
    own = np.eye(GROUPS)[g]
    return np.column_stack([u**3, u**2, own * u[:, None], own])


def test_each_group_predicts_and_has_a_faithful_formula_and_module():
    frame = table(*PLACES["timestamps"])
    fits = symfit.fit_many(CUBIC, frame, by="g", shared="a,b")
    design = centred_design(frame.g, (frame.x.to_numpy() - 1.7e9) / 3600)
    values, (sse,), *_ = np.linalg.lstsq(design, frame.y)
    x = 1.7e9 + np.array([0.0, 900, 3000, 4000])
    for g in range(GROUPS):
        rows = centred_design([g] * len(x), (x - 1.7e9) / 3600)
        errors = np.sqrt(
            sse / fits.dof[g] * np.diag(rows @ np.linalg.solve(design.T @ design, rows.T))
        )
        assert_allclose(fits[g].predict(x), rows @ values, rtol=1e-11)
        band = fits[g].predict_intervals(x).confidence
        assert_allclose(np.ravel(band[1] - band[0]) / 2, stats.t.ppf(0.975, fits.dof[g]) * errors)
        assert_allclose(eval(fits[g].formula.split("=")[1], {"x": x}), rows @ values, rtol=1e-9)
        module = emitted(fits[g])
        assert_allclose(module.predict(x), rows @ values, rtol=1e-11)


@pytest.mark.parametrize("scale", [0.1, None])
@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
def test_robust_losses(loss, scale):
    frame = table(*PLACES["timestamps"])
    frame.loc[5::13, "y"] += 2
    fits = symfit.fit_many(CUBIC, frame, by="g", shared="a,b", robust=loss, robust_scale=scale)
    design = centred_design(frame.g, (frame.x.to_numpy() - 1.7e9) / 3600)
    peer = least_squares(
        lambda values: design @ values - frame.y.to_numpy(),
        np.linalg.lstsq(design, frame.y)[0],
        lambda _: design.copy(),
        loss=loss,
        f_scale=fits[0].to_dict()["robust"]["scale"],
        **dict.fromkeys(["xtol", "ftol", "gtol"], 1e-15),
    )
    assert set(fits.status) == {"converged"}
    curves = np.concatenate([fits[g].predict(frame.x[frame.g == g]) for g in range(GROUPS)])
    assert_allclose(curves, design @ peer.x, atol=1e-6)
    near = frame.assign(x=frame.x - 1.7e9)
    shifted = symfit.fit_many(CUBIC, near, by="g", shared="a,b", robust=loss, robust_scale=scale)
    assert_allclose(fits.stderr["a"], shifted.stderr["a"], rtol=1e-6)


def test_groups_with_too_few_rows_or_none_to_spare():
    frame = table(*PLACES["timestamps"]).drop(range(2, ROWS))
    extra = pd.DataFrame({"g": [3], "x": [1.7e9], "y": [1.0], "w": [1.0]})
    fits = symfit.fit_many(QUADRATIC, pd.concat([frame, extra]), by="g", shared="a")
    assert list(fits.status) == ["converged"] * 3 + ["failed"]
    for name, (values, errors) in exact_joint(frame, "abc", "a")[0].items():
        assert_allclose([fits.params[name][:3], fits.stderr[name][:3]], [values, errors], rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "shared", "levels"),
    [
        ("a*x+b*x/3+c", "a,b", 9),
        ("a*x+b*x/3+c", "a", 9),
        (QUADRATIC, "a", 2),
        (QUADRATIC, "a,b", 2),
    ],
)
def test_a_coefficient_that_others_can_replace_is_undetermined(model, shared, levels):
    frame = table(*PLACES["years"])
    frame["x"] = 1990.1 + np.arange(len(frame)) % levels * 1.7
    fits = symfit.fit_many(model, frame, by="g", shared=shared)
    assert set(fits.status) == {"undetermined"} and np.isnan(fits.stderr["a"]).all()


@pytest.mark.parametrize("place", ["timestamps", "seconds", "minutes on different days"])
@pytest.mark.parametrize("shared", ["ab", "abc"])
def test_an_upper_bound_on_the_own_constant_of_a_cubic(shared, place):
    frame = table(*PLACES[place])
    least = exact_joint(frame, "abcd", shared)[0]["d"][0].min()
    limit = least - abs(least) / 10
    fits = symfit.fit_many(CUBIC, frame, by="g", shared=[*shared], bounds={"d": (None, limit)})
    held = ({("d", g): limit for g in pinned} for pinned in subsets(range(GROUPS)))
    found = (exact_joint(frame, "abcd", shared, None, each) for each in held)
    sse = min(sse for expected, sse in found if (expected["d"][0] <= limit).all())
    if set(fits.status) == {"converged"}:
        assert fits.total_sse == pytest.approx(sse, rel=1e-8)
    else:  # the constant's last digit is larger than the response
        assert set(fits.status) == {"step_limit"} and abs(limit) > 1e15 and place != "timestamps"
        assert "cancel to more digits than float64 has" in fits.warnings[0]
