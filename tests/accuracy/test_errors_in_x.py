"""Errors in the variables, held to odrpack and to closed forms."""

import numpy as np
import pandas as pd
import pytest
from fit_helpers import DECAY, GAUSSIAN, LINE, assert_same_fit, decay, gaussian
from numpy.testing import assert_allclose
from odrpack import odr_fit
from scipy.optimize import least_squares, minimize_scalar

import symfit
from symfit.codegen.source.module import import_source

ERRORS = {"sigma": "sy", "sigma_x": "sx"}
UPTAKE = "rate = Vm*conc/(K+conc)", "examples/uptake.csv", "--sigma", "rate_sd"
PAIR = "A = a*exp(-k*x); B = b*(1 - exp(-k*x))"

pytestmark = pytest.mark.filterwarnings("error")


def measured(function, params, seed=0, rows=40, sx=0.15, sy=0.05, span=(0.0, 10.0)):
    rng, x = np.random.default_rng(seed), np.linspace(*span, rows)
    sx, sy = sx * rng.uniform(0.5, 1.5, rows), sy * rng.uniform(0.5, 1.5, rows)
    y = rng.normal(function(x, *params), sy)
    return pd.DataFrame({"x": rng.normal(x, sx), "y": y, "sx": sx, "sy": sy})


def by_odrpack(function, table, start, **more):
    x, y, sx, sy = (table[name].to_numpy(copy=True) for name in ("x", "y", "sx", "sy"))
    weights = {"weight_x": np.where(sx > 0, sx, 1.0) ** -2, "weight_y": sy**-2}
    exactly = {"sstol": 1e-15, "partol": 1e-15, "maxit": 500, "diff_scheme": "central"}
    start = np.array(start, float)
    return odr_fit(lambda x, p: function(x, *p), x, y, start, **weights, **exactly, **more)


def assert_as_odrpack(fit, peer):
    assert fit.status == "converged"
    assert_allclose(fit.outcome.params, peer.beta, rtol=1e-6)
    assert_allclose(fit.outcome.stderr, np.sqrt(np.diag(peer.cov_beta)), rtol=1e-3)
    assert_allclose(fit.sse, peer.sum_square, rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "function", "truth"),
    [(DECAY, decay, (5, 0.5, 1)), (GAUSSIAN, gaussian, (3, 5, 1.2, 1))],
)
def test_as_odrpack(formula, function, truth, tmp_path):
    table = measured(function, truth, sx=0.05)
    fit, peer = symfit.fit(formula, table, **ERRORS), by_odrpack(function, table, truth)
    assert_as_odrpack(fit, peer)
    fit.write(tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert_allclose(rows.x_nearest, table.x + peer.delta, atol=1e-6)
    assert_allclose((rows.distance**2).sum(), fit.sse)


def test_a_sigma_of_zero_is_an_exact_x():
    table = measured(decay, (5, 0.5, 1))
    table.loc[::3, "sx"] = 0.0
    peer = by_odrpack(decay, table, (5, 0.5, 1), fix_x=(table.sx == 0).to_numpy(copy=True))
    assert_as_odrpack(symfit.fit(DECAY, table, **ERRORS), peer)
    exact = symfit.fit(DECAY, table, sigma="sy", sigma_x=0)
    assert_same_fit(exact, symfit.fit(DECAY, table, sigma="sy"))


def test_bounds_and_fixed_values():
    table = measured(decay, (5, 0.5, 1))
    bounded = symfit.fit(DECAY, table, **ERRORS, bounds={"c": (1.2, None)})
    peer = by_odrpack(lambda x, a, k: decay(x, a, k, 1.2), table, (5, 0.5))
    assert bounded.at_bounds == {"c": "lower"}
    for fit in (bounded, symfit.fit(DECAY, table, **ERRORS, fix={"c": 1.2})):
        assert_allclose(fit.outcome.params[:2], peer.beta, rtol=1e-6)


def york(table, slope):
    weights = 1 / (table.sy**2 + (slope * table.sx) ** 2).to_numpy()
    misses = (table.y - slope * table.x).to_numpy()
    return weights @ (misses - np.average(misses, weights=weights)) ** 2


@pytest.mark.parametrize("seed", range(12))
def test_a_steep_line_finds_the_lowest_of_its_minima(seed):
    rng = np.random.default_rng(seed)
    x, sx, sy = rng.uniform(0, 1, 10), 10 ** rng.uniform(-1, 0.3, 10), 10 ** rng.uniform(-2, 0, 10)
    table = pd.DataFrame({"x": rng.normal(x, sx), "y": rng.normal(20 * x, sy), "sx": sx, "sy": sy})
    least = min(york(table, slope) for slope in 20 * np.tan(np.linspace(-1.57, 1.57, 300)))
    fit = symfit.fit(LINE, table, **ERRORS)
    assert fit.sse <= least * (1 + 1e-9)
    assert fit.sse == pytest.approx(york(table, fit.params["m"]), rel=1e-9)


def test_a_profile_ends_where_chi_square_has_risen():
    table = measured(lambda x, m, b: m * x + b, (2, 1), rows=8, sx=1.5)
    fit = symfit.fit(LINE, table, **ERRORS)
    rises = [york(table, end) - fit.sse for end in fit.profile()["m"]]
    assert_allclose(rises, 1.959964**2, rtol=1e-5)


def nearest_by_grid(curve, table):
    """The squared distances, from a fine grid of the curve that is then refined."""
    squares = []
    for x, y, sx, sy in table[["x", "y", "sx", "sy"]].to_numpy():

        def square(u, x=x, y=y, sx=sx, sy=sy):
            with np.errstate(all="ignore"):
                return np.nan_to_num(u**2 + ((curve(x + sx * u) - y) / sy) ** 2, nan=1e300)

        grid = np.linspace(-12, 12, 24001) / sx / 4
        best, step = grid[square(grid).argmin()], grid[1] - grid[0]
        found = minimize_scalar(square, bounds=(best - step, best + step), options={"xatol": 1e-13})
        squares.append(min(found.fun, square(best)))
    return np.array(squares)


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        (GAUSSIAN, {"a": 2.0, "m": 1.0, "s": 0.15, "c": 0.0}),
        ("a*sin(w*x)", {"a": 1.0, "w": 5.0}),
        ("a/(1+exp(-k*(x-m)))", {"a": 2.0, "k": 50.0, "m": 1.0}),
        ("a*abs(x-m)", {"a": 2.0, "m": 1.0}),
    ],
)
@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
@pytest.mark.parametrize(("sx", "sy"), [(0.1, 0.1), (0.3, 0.02)])
def test_each_row_has_its_nearest_point_and_no_other(formula, values, sx, sy):
    x, y = np.random.default_rng(1).uniform([[0], [-0.5]], [[2], [2.5]], (2, 60))
    table = pd.DataFrame({"x": x, "y": y, "sx": sx, "sy": sy})
    (name, value), *others = values.items()
    fit = symfit.fit(
        formula, table, **ERRORS, fix=dict(others), bounds={name: (value, value + 0.01)}
    )
    assert fit.sse == pytest.approx(nearest_by_grid(fit.predict, table).sum(), rel=1e-6)


def test_rows_beyond_the_edge_of_the_domain():
    table = measured(lambda x, a, c: a * np.sqrt(x - c), (2, 1), 3, sx=0.2, span=(1, 4))
    fit = symfit.fit("a*sqrt(x-c)", table, **ERRORS)
    assert fit.status == "converged" and (table.x < fit.params["c"]).any()

    # With t for the root, the curve is smooth and has no edge but t >= 0.
    def misses(values):
        (a, c), t = values[:2], values[2:]
        return np.append((c + t**2 - table.x) / table.sx, (a * t - table.y) / table.sy)

    start = np.append([2, 1], table.y.clip(0.01) / 2)
    peer = least_squares(misses, start, bounds=(0, np.inf), xtol=1e-15, ftol=1e-15, gtol=1e-15)
    assert_allclose(fit.outcome.params, peer.x[:2], rtol=1e-5)


def test_an_error_may_carry_x_below_zero():
    table = measured(lambda x, a, b: a * np.log(x) + b, (2, 1), 3, span=(0.02, 4))
    table.loc[0, "x"] = -0.1
    fit = symfit.fit("a*log(x) + b", table, **ERRORS)
    assert fit.status == "converged"
    assert abs(fit.params["a"] - 2) < 3 * fit.stderr["a"] < 0.3


@pytest.mark.parametrize(
    ("formula", "function", "truth", "place"),
    [(GAUSSIAN, gaussian, (3, 5, 1.2, 1), "m"), (LINE, lambda x, m, b: m * x + b, (2, 1), "b")],
)
def test_timestamps(formula, function, truth, place):
    table = measured(function, truth, sx=0.05)
    late = table.assign(x=table.x + 1.7e9)
    near, far = (symfit.fit(formula, t, **ERRORS) for t in (late.assign(x=late.x - 1.7e9), late))
    assert far.status == "converged"
    for name in near.params.keys() - {place}:
        assert abs(far.params[name] - near.params[name]) < 1e-3 * near.stderr[name]
        assert far.stderr[name] == pytest.approx(near.stderr[name], rel=1e-4)


def two_responses(seed=0):
    rng, x = np.random.default_rng(seed), np.linspace(0, 6, 30)
    a, b = rng.normal(3 * np.exp(-0.6 * x), 0.03), rng.normal(2 - 2 * np.exp(-0.6 * x), 0.05)
    a[[4, 11]], b[20] = np.nan, np.nan
    return pd.DataFrame({"x": rng.normal(x, 0.1), "A": a, "B": b, "sx": 0.1, "sa": 0.03})


def test_the_responses_of_a_row_share_its_x():
    table = two_responses()
    fit = symfit.fit(PAIR, table, sigma={"A": "sa", "B": 0.05}, sigma_x="sx")

    def misses(values):
        (a, k, b), x = values[:3], values[3:]
        parts = (a * np.exp(-k * x) - table.A) / 0.03, (b - b * np.exp(-k * x) - table.B) / 0.05
        return np.nan_to_num(np.concatenate([*parts, (x - table.x) / 0.1]))

    start = np.append([3, 0.6, 2], table.x)
    peer = least_squares(misses, start, "3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    assert (fit.n, fit.status) == (57, "converged")
    assert_allclose(fit.outcome.params, peer.x[:3], rtol=1e-7)
    assert_allclose(fit.covariance, np.linalg.inv(peer.jac.T @ peer.jac)[:3, :3], rtol=1e-5)
    assert_allclose(fit.sse, 2 * peer.cost)

    x, y = table.x.to_numpy(), {name: table[name].to_numpy() for name in "AB"}
    weights, module = {"A": 0.03**-2, "B": 0.05**-2}, import_source(fit.source, "emitted_pair")
    found = module.fit(x, y, start=[2, 1, 1], weights=weights, sigma_x=0.1)
    assert_allclose(found, fit.outcome.params, rtol=1e-8)
    twice = {name: np.array([values, values]) for name, values in y.items()}
    fits = symfit.fit_many(PAIR, x=x, y=twice, sigma={"A": 0.03, "B": 0.05}, sigma_x=0.1)
    assert_allclose(fits[1].outcome.params, fit.outcome.params, rtol=1e-6)


def test_several_responses_are_reported_written_and_drawn(tmp_path):
    table = two_responses()
    for data in (table, table.assign(run=1)):
        how = {"sigma": {"A": "sa", "B": 0.05}, "sigma_x": "sx"}
        is_group = "run" in data
        fit = symfit.fit_many(PAIR, data, by="run", **how)[0] if is_group else None
        fit = fit or symfit.fit(PAIR, data, **how)
        assert "sigma of x = sx" in " ".join(fit.report(predict=[1.0]).split())
        fit.write(tmp_path / "rows.csv")
        rows = pd.read_csv(tmp_path / "rows.csv")
        assert_allclose(rows.B_fitted, fit.predict(rows.x.to_numpy())["B"])
        assert len(fit.plot().axes) == 4


def test_shared_parameters():
    tables = [measured(decay, (a, 0.5, 1), seed, sx=0.05) for seed, a in enumerate((3, 5, 8))]
    table = pd.concat(each.assign(run=i) for i, each in enumerate(tables))
    fits = symfit.fit_many(DECAY, table, by="run", shared="k,c", **ERRORS)
    run = table.run.to_numpy()
    peer = by_odrpack(lambda x, *p: decay(x, np.take(p, run), *p[3:]), table, (3, 5, 8, 0.5, 1))
    assert_allclose([*fits.params["a"], fits.params["k"][0], fits.params["c"][0]], peer.beta, 1e-6)
    errors = [*fits.stderr["a"], fits.stderr["k"][0], fits.stderr["c"][0]]
    assert_allclose(errors, np.sqrt(np.diag(peer.cov_beta)), rtol=1e-3)
    assert_allclose(fits.total_sse, peer.sum_square, rtol=1e-8)


def test_a_robust_fit_resists_outliers():
    table = measured(decay, (5, 0.5, 1), sx=0.1)
    clean = symfit.fit(DECAY, table, **ERRORS)
    table.loc[[20, 33], "y"] += 3
    fit = symfit.fit(DECAY, table, **ERRORS, robust="cauchy")
    assert (abs(fit.outcome.params - clean.outcome.params) < clean.outcome.stderr).all()


def test_every_way_to_give_the_errors():
    table = measured(decay, (5, 0.5, 1)).assign(sx=0.1)
    expected = symfit.fit(DECAY, table, **ERRORS)
    for given in ("3", "x=sx", ["x=0.1"], {"x": "sx"}, {"x": 0.1}, table.sx, "0.1", "sqrt(sx**2)"):
        found = symfit.fit(DECAY, table, sigma="sy", sigma_x=given)
        assert_same_fit(found, expected)
    x, y, sx, sy = table.to_numpy().T
    assert_same_fit(symfit.fit(DECAY, x=x, y=y, sigma=sy, sigma_x=sx), expected)
    many = symfit.fit_many(DECAY, x=x, y=[y, y], sigma=sy, sigma_x=[sx, 2 * sx])
    assert_same_fit(many[0], expected)
    assert_same_fit(many[1], symfit.fit(DECAY, table, sigma="sy", sigma_x=0.2))
    wide = table.assign(z=table.y)
    each = symfit.fit_many(DECAY, wide, y="y,z", by="column", **ERRORS)
    assert_same_fit(each[1], expected)
    table.loc[3, "sx"] = np.nan
    assert symfit.fit(DECAY, table, **ERRORS).dropped == 1


def test_a_prediction_counts_the_error_in_x_and_an_inversion_does_not():
    table = measured(lambda x, m, b: m * x + b, (2, 1)).assign(sx=0.2, sy=0.1)
    fit = symfit.fit(LINE, table, **ERRORS)
    slope, (value, near, far, _) = fit.params["m"], fit.predict_intervals(5.0)
    scatter = np.sqrt((far.high - value) ** 2 - (near.high - value) ** 2) / 1.959964
    assert scatter == pytest.approx(np.hypot(0.1, 0.2 * slope), rel=1e-6)
    (found,) = fit.invert(value)
    reach = np.hypot(near.high - value, 1.959964 * 0.1) / slope
    assert np.ptp(found.prediction) / 2 == pytest.approx(reach, rel=1e-3)
    assert fit.derive("slope(3)").stderr == pytest.approx(fit.stderr["m"])


def test_gradient_descent_reaches_the_same_minimum():
    table = measured(lambda x, m, b: m * x + b, (2, 1), span=(-1, 1))
    fit = symfit.fit(LINE, table, **ERRORS, method="gd")
    assert fit.params == pytest.approx(symfit.fit(LINE, table, **ERRORS).params, rel=1e-4)


def test_the_command_explains_the_criterion_that_it_uses(command):
    ran = command(*UPTAKE, "--sigma-x", "conc_sd", "--explain", "--latex", "--json")
    assert ran.record["sigma_x"] == {"conc": "conc_sd"}
    assert "sum((shift_conc/sigma_conc)**2 + ((rate - f)/sigma)**2)" in ran.record["explanation"]
    assert "dS/dVm = sum(-2*pull*conc/(conc + K))" in ran.record["explanation"]
    assert r"\min_{\hat{\mathrm{conc}}_i}" in ran.record["latex"]


def test_error_bars_go_both_ways():
    fit = symfit.fit(DECAY, measured(decay, (5, 0.5, 1)), **ERRORS)
    (bars,) = fit.plot().axes[0].containers
    assert bars.has_xerr and bars.has_yerr


def test_a_negative_sigma_is_refused_with_its_line(command, tmp_path):
    (tmp_path / "t.csv").write_text("x,y,sx,sy\n1,2,0.1,1\n2,3,-0.1,1\n3,5,0.1,1\n4,5,0.1,1\n")
    ran = command(LINE, tmp_path / "t.csv", "--sigma", "sy", "--sigma-x", "sx")
    assert ran.status == 2 and "line 3" in ran.err.lower() and "0 for an exact" in ran.err
    with pytest.raises(symfit.SymfitError, match=r"sigma_x at \[1, 2\]"):
        symfit.fit_many(LINE, y=np.ones((2, 3)), sigma=1.0, sigma_x=[[1, 1, 1], [1, 1, -1]])


@pytest.mark.parametrize(
    ("formula", "how", "words"),
    [
        (LINE, {"sigma_x": "sx"}, "needs sigma"),
        (LINE, {"sigma_x": "sx", "noise": "relative"}, "do not work with noise"),
        (LINE, {"sigma_x": "sx", "sigma": "0.1*fit"}, "of the fitted value"),
        ("dy/dx = -k*y; y(0) = a", ERRORS, "times as exact"),
        (LINE, {"sigma_x": "sx", "weights": "sy"}, "in place of weights"),
        (LINE, {"sigma_x": {"t": "sx"}, "sigma": "sy"}, "the variables are x"),
        (LINE, {"sigma_x": "nothing", "sigma": "sy"}, "no column 'nothing'"),
        (LINE, {"sigma_x": -1.0, "sigma": "sy"}, "positive, or 0"),
        (LINE, {"sigma_x": 3, "sigma": "sy"}, "a number or a column"),
        (LINE, {"sigma_x": ["sx", "x=sx"], "sigma": "sy"}, "each variable once"),
        (LINE, ERRORS | {"y": "y,v"}, "share one measurement"),
        ("y = a*x + b*v", ERRORS, "several variables"),
        ("y = a*x; v = b*x", ERRORS | {"robust": "huber"}, "which of them is the outlier"),
    ],
)
def test_refusals(formula, how, words):
    table = measured(decay, (5, 0.5, 1)).assign(v=np.arange(40.0))
    with pytest.raises(symfit.SymfitError, match=words):
        symfit.fit(formula, table, **how)
