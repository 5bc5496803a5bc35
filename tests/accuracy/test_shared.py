"""Parameters shared by all groups, against one large least-squares problem."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fit_helpers import DECAY, LINE, QUADRATIC, assert_same_fit, decay
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import brentq
from shared_helpers import one_large_problem

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")


def table(sizes=(12, 7, 20, 9, 15), level=None):
    rng = np.random.default_rng(9)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = np.concatenate([np.linspace(0, 4, n) + rng.uniform(0, 0.5) for n in sizes])
    a, c = rng.uniform(3, 8, len(sizes)), rng.uniform(0, 2, len(sizes))
    y = rng.normal(decay(x, a[g], 0.9, level or c[g]), 0.05)
    return pd.DataFrame({"g": g, "x": x, "y": y, "w": rng.uniform(0.5, 2, len(g))})


def assert_joint(fits, peer, places, is_rescaled=True, groups=slice(None)):
    is_free = peer.active_mask == 0
    jacobian, errors = peer.jac[:, is_free], np.full(len(peer.x), np.nan)
    dof = len(peer.fun) - is_free.sum()
    variance = 2 * peer.cost / dof if is_rescaled else 1.0
    errors[is_free] = np.sqrt(variance * np.diag(np.linalg.inv(jacobian.T @ jacobian)))
    assert set(fits.status[groups]) == {"converged"} and set(fits.dof[groups]) == {dof}
    assert fits.total_sse == pytest.approx(2 * peer.cost, rel=1e-9)
    for name, place in places.items():
        misses = abs(fits.params[name][groups] - peer.x[place])
        assert (misses <= np.nan_to_num(1e-5 * errors[place], nan=1e-9)).all(), name
        assert_allclose(fits.stderr[name][groups], errors[place], rtol=1e-5)


START = {"a": 5, "k": 0.8, "c": 1}


@pytest.mark.parametrize("weighting", [None, "weights", "sigma"])
@pytest.mark.parametrize("shared", ["k", "c", "k,c", "a,k,c"])
def test_values_and_joint_errors(shared, weighting):
    frame = table(level=1.0)
    scale = {None: 1.0, "weights": frame.w.to_numpy() ** 0.5, "sigma": 1 / frame.w.to_numpy()}
    options = {weighting: "w"} if weighting else {}
    fits = symfit.fit_many(DECAY, frame, by="g", shared=shared, **options)
    peer = one_large_problem(DECAY, frame, shared, START, scale[weighting])
    assert_joint(fits, *peer, is_rescaled=weighting != "sigma")


@pytest.mark.parametrize(
    ("model", "shared", "origin"),
    [
        (LINE, "m", 0),
        (LINE, "m", 2e6),
        (LINE, "m", 1.7e9),
        (QUADRATIC, "a", 0),
        (QUADRATIC, "a", 1e5),
    ],
)
def test_polynomials_and_their_bands_against_statsmodels(model, shared, origin):
    frame, degree = table(), 1 if model == LINE else 2
    frame["x"] = np.round(frame.x * 16)
    fits = symfit.fit_many(model, frame.assign(x=frame.x + origin), by="g", shared=shared)

    def design(g, x):
        own = [np.eye(5)[g] * x[:, None] ** power for power in range(degree)]
        return np.column_stack([x**degree, *own])

    peer = sm.OLS(frame.y.to_numpy(), design(frame.g, frame.x.to_numpy())).fit()
    assert set(fits.status) == {"converged"}
    assert_allclose(fits.params[shared], peer.params[0], rtol=1e-7)
    assert_allclose(fits.stderr[shared], peer.bse[0], rtol=1e-7)
    band = peer.get_prediction(design([2], np.array([30.0]))).conf_int(obs=True)[0]
    assert_allclose(fits[2].predict_intervals(30 + origin).prediction, band, rtol=1e-6)
    assert fits[2].residual_sd == pytest.approx(peer.scale**0.5, rel=1e-7)


@pytest.mark.parametrize("bounds", [{"k": (0, 0.85)}, {"c": (0.8, np.inf)}])
def test_bounds_on_shared_and_own_parameters(bounds):
    fits = symfit.fit_many(DECAY, table(), by="g", shared="k", bounds=bounds)
    peer, places = one_large_problem(DECAY, table(), "k", START, bounds=bounds, method="dogbox")
    assert peer.active_mask.any()
    assert_joint(fits, peer, places)


def test_a_fixed_parameter():
    fits = symfit.fit_many(DECAY, table(level=1.0), by="g", shared="k", fix={"c": 1})
    peer = one_large_problem("a*exp(-k*x)+1", table(level=1.0), "k", {"a": 5, "k": 1})
    assert_joint(fits, *peer)


@pytest.mark.parametrize("scale", [0.1, None])
@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
def test_robust_losses(loss, scale):
    frame = table((30, 25, 40))
    frame.loc[5::17, "y"] += 2
    fits = symfit.fit_many(DECAY, frame, by="g", shared="k", robust=loss, robust_scale=scale)
    used = fits[0].to_dict()["robust"]["scale"]
    peer, places = one_large_problem(DECAY, frame, "k", START, loss=loss, f_scale=used)
    assert set(fits.status) == {"converged"} and 0.04 < used < 0.2
    for name, place in places.items():
        assert_allclose(fits.params[name], peer.x[place], atol=1e-6)
    options = {"robust": loss, "robust_scale": scale}
    one = symfit.fit_many(DECAY, frame[frame.g == 2], by="g", shared="k", **options)
    assert_same_fit(one[0], symfit.fit(DECAY, frame[frame.g == 2], **options))


def test_groups_too_small_to_fit_alone():
    frame = table((2,) * 30, level=1.0)
    frame["x"] = np.tile([0.1, 1.0], 30) * np.repeat(np.linspace(1, 5, 30), 2)
    frame["y"] = np.random.default_rng(1).normal(decay(frame.x, 3 + frame.g / 9, 0.9, 1), 0.05)
    fits = symfit.fit_many(DECAY, frame, by="g", shared="k,c")
    assert_joint(fits, *one_large_problem(DECAY, frame, "k,c", START))


def test_a_group_with_no_row_to_spare():
    frame = table((12, 2, 9))
    fits = symfit.fit_many(DECAY, frame, by="g", shared="k")
    assert_joint(fits, *one_large_problem(DECAY, frame, "k", START))


@pytest.mark.parametrize("start", [None, START])
@pytest.mark.parametrize("rows", [[(1.0, 2.0)], [(1.0, np.nan)]])
def test_a_failed_group_is_left_out(rows, start):
    bad = pd.DataFrame(rows, columns=["x", "y"]).assign(g=-1, w=1.0)
    fits = symfit.fit_many(DECAY, pd.concat([bad, table()]), by="g", shared="k", start=start)
    assert fits.status[0] == "failed" and "Shared by all groups" in str(fits)
    assert_joint(fits, *one_large_problem(DECAY, table(), "k", START), groups=slice(1, None))


def test_arrays_with_an_infinite_curve():
    x = np.linspace(0, 4, 12)
    curves = np.random.default_rng(2).normal(decay(x, np.c_[3:7], 0.9, 1), 0.05)
    frame = pd.DataFrame(
        {"g": np.repeat([0, 1, 2], 12), "x": np.tile(x, 3), "y": curves[1:].ravel()}
    )
    curves[0, 3] = np.inf
    fits = symfit.fit_many(DECAY, x=x, y=curves, shared=["k"])
    assert fits.status[0] == "failed"
    assert_joint(fits, *one_large_problem(DECAY, frame, "k", START), groups=slice(1, None))


@pytest.mark.parametrize(("model", "own"), [("a*exp(-k*x)+c+d", "c"), ("a*d*exp(-k*x)+c", "a")])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_shared_parameter_that_others_can_replace_is_undetermined(model, own, weights):
    fits = symfit.fit_many(model, table(), by="g", shared="k,d", weights=weights)
    assert set(fits.status) == {"undetermined"}
    assert np.isnan([fits.stderr["d"], fits.stderr[own]]).all()


def test_one_group_has_no_profile_or_likelihood_of_its_own():
    group = symfit.fit_many(DECAY, table(), by="g", shared="k")[0]
    for ask in (group.profile, lambda: group.aic):
        with pytest.raises(symfit.SymfitError, match="shared parameters"):
            ask()


def test_the_command(command, tmp_path):
    table().to_csv(path := tmp_path / "t.csv", index=False)
    record = command(DECAY, path, "--by", "g", "--shared", "k", "--json").record
    peer, places = one_large_problem(DECAY, table(), "k", START)
    last = record["groups"][-1]
    assert record["sse"] == pytest.approx(2 * peer.cost, rel=1e-9)
    assert last["residual_sd"] == pytest.approx((2 * peer.cost / 52) ** 0.5, rel=1e-9)
    high = peer.x[places["k"][0]] + stats.t.ppf(0.975, 52) * last["stderr"]["k"]
    assert last["confidence"]["k"][1] == pytest.approx(high, rel=1e-7)


def many_groups(count):
    """Ragged, weighted, and with shared values far from `START`."""
    rng = np.random.default_rng(5)
    g = np.repeat(np.arange(count), rng.integers(12, 25, count))
    x, (a, c) = rng.uniform(0, 4, len(g)), rng.uniform((3, 0), (8, 2), (count, 2))[g].T
    w = rng.uniform(0.5, 2, len(g))
    y = rng.normal(decay(x, a, 1.2, c), 0.05 / w**0.5)
    return pd.DataFrame({"g": g, "x": x, "y": y, "w": w})


def by_projection(frame):
    """The shared rate, its error and the SSE, with each group's line solved in closed form."""
    g, x, y, w = (frame[name].to_numpy() for name in "gxyw")

    def total(values):
        return np.bincount(g, w * values)[g]

    def left(values, k):
        basis, values = (each - total(each) / total(1) for each in (np.exp(-k * x), values))
        amplitudes = total(basis * values) / total(basis**2)
        return (values - amplitudes * basis) * w**0.5, amplitudes

    def slope(k):
        return left(-x * left(y, k)[1] * np.exp(-k * x), k)[0]

    k = brentq(lambda k: slope(k) @ left(y, k)[0], 1, 1.4, xtol=1e-14)
    sse = (left(y, k)[0] ** 2).sum()
    variance = sse / (len(g) - 2 * frame.g.nunique() - 1)
    return k, (variance / (slope(k) @ slope(k))) ** 0.5, sse, left(y, k)[1]


@pytest.mark.parametrize("start", [None, START, START | {"a": 0}, START | {"k": -30}])
def test_many_groups_from_any_start_and_on_any_threads(start):
    frame = many_groups(2100)
    k, error, sse, amplitudes = by_projection(frame)
    options = {"by": "g", "shared": "k", "weights": "w", "start": start}
    fits, other = (symfit.fit_many(DECAY, frame, threads=count, **options) for count in (1, 3))
    assert set(fits.status) == {"converged"} and fits.total_sse == pytest.approx(sse, rel=1e-11)
    assert_allclose(fits.params["k"], k, atol=1e-5 * error, rtol=0)
    assert_allclose(fits.stderr["k"], error, rtol=1e-6)
    assert_allclose(fits.params["a"][frame.g], amplitudes, rtol=1e-8)
    assert fits.outcome.values.tobytes() == other.outcome.values.tobytes()


@pytest.mark.parametrize("labels", [str, float, int])
@pytest.mark.parametrize("order", [["g", "x"], ["g"], ["x"], ["y"]])
def test_the_order_of_the_rows_and_the_kind_of_label(labels, order):
    frame = many_groups(40).round({"x": 1})
    k, _, sse, amplitudes = by_projection(frame)
    frame = frame.assign(a=amplitudes).sort_values(order, kind="stable")
    frame["g"] = [labels(99 - g) for g in frame.g]
    fits = symfit.fit_many(DECAY, frame[[*"gxyw"]], by="g", shared="k", weights="w", start=START)
    firsts = frame.drop_duplicates("g")
    assert list(fits.groups) == list(firsts.g) and fits.total_sse == pytest.approx(sse, rel=1e-11)
    assert_allclose(fits.params["a"], firsts.a, rtol=1e-7)
    rows = frame[frame.g == fits.groups[3]].sort_values("x", kind="stable")
    assert list(fits[3].rows.whole().response) == list(rows.y)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shared", ["Bottom", "Top"])
def test_to_share_a_plateau_is_to_share_the_one_that_it_names(shared, sign):
    """Even where the groups agree better on the other."""
    rng, x = np.random.default_rng(3), np.geomspace(0.01, 100, 16)
    spread = np.linspace(-8, 8, 6)[:, None]
    low, high = (10 + spread, 90) if shared == "Bottom" else (10, 90 + spread)
    curves = rng.normal(low + (high - low) / (1 + x ** (1.3 * sign)), 1)
    model = "Bottom+(Top-Bottom)/(1+(IC50/x)^HillSlope)"
    fits = symfit.fit_many(model, x=x, y=curves, shared=shared)
    assert fits.params[shared][0] == pytest.approx(10 if shared == "Bottom" else 90, abs=2)
    assert (fits.params["Bottom"] < fits.params["Top"]).all() and set(fits.status) == {"converged"}
