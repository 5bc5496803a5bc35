"""Kinds of fit, crossed with the answers and files that were made for others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit

X = np.linspace(0.2, 6, 24)
DECAY = 100 * np.exp(-0.5 * X)
NOISE = np.random.default_rng(1).normal(size=(3, len(X)))
CIRCLE = "0 = (x-a)^2 + (y-b)^2 - r^2"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "decay.csv"
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.round(X * 24), "h")
    rows = {"t": X, "y": DECAY + NOISE[0], "day": days, "g": ["a", "b"] * 12}
    pd.DataFrame(rows).to_csv(path, index=False)
    return str(path)


def test_y_is_the_second_coordinate_of_an_implicit_curve_with_no_x(table):
    fit = symfit.fit("0 = y - a*exp(-k*t)", table, sigma_x={"t": 0.05, "y": 1.0})
    assert list(fit.variables) == ["t", "y"]
    (found,) = fit.invert(40)
    assert_allclose(found.x, np.log(fit.params["a"] / 40) / fit.params["k"])


def test_an_implicit_curve_whose_second_coordinate_is_a_date_is_inverted(command, table):
    ran = command("0 = t - m*day - b", table, "--sigma-x", "0.1", "--invert", "2", "--json")
    m, b = ran.record["params"].values()
    (found,) = ran.record["inversions"][0]["solutions"]
    assert found["x"] == pytest.approx(2 * m + b)


def test_c_and_excel_say_what_they_give_of_an_implicit_curve(command, tmp_path):
    ran = command(CIRCLE, "examples/bore.csv", "--excel", "--emit", str(tmp_path / "bore.c"))
    assert "0 on the curve" in ran.out and "0 on the curve" in (tmp_path / "bore.c").read_text()


def test_c_for_states_is_refused_before_any_file_is_written(command, table, tmp_path):
    files = "--output", str(tmp_path / "rows.csv"), "--emit", str(tmp_path / "cal.c")
    ran = command("dy/dt = -k*y; y(0) = a", table, *files)
    assert ran.status == 2 and "cannot be written as C" in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["decay.csv"]


@pytest.mark.parametrize("groups", [[], ["--by", "g"]])
def test_refused_samples_leave_no_plot(command, table, tmp_path, groups):
    samples, plot = tmp_path / "samples.csv", tmp_path / "fit.png"
    samples.write_text("p,q\n1,2\n")
    ran = command("y = m*t + b", table, *groups, "--invert", str(samples), "--plot", str(plot))
    assert ran.status == 2 and "needs one column of values to invert" in ran.err
    assert not plot.exists()


@pytest.mark.parametrize(
    ("sigma", "of_a", "of_b"),
    [
        (2.0, "2 + 0*x", "2 + 0*x"),
        ("1 + 0.02*y", "1 + 0.02*A", "1 + 0.02*B"),
        ({"A": "2*s", "B": 3.0}, "2*s", "3 + 0*x"),
        ({"A": "s", "B": "1 + x"}, "s", "1 + x"),
    ],
)
def test_responses_with_errors_in_x_take_sigmas_as_formulas(sigma, of_a, of_b):
    rows = pd.DataFrame(
        {"x": X + 0.05 * NOISE[2], "A": DECAY + NOISE[0], "B": 100 - DECAY + NOISE[1], "s": 1 + X}
    )
    rows.loc[2, "A"] = rows.loc[5, "B"] = rows.loc[7, "s"] = np.nan
    rows = rows.assign(sa=rows.eval(of_a), sb=rows.eval(of_b))
    model = "A = a*exp(-k*x); B = a*(1 - exp(-k*x))"
    fit, wanted = (
        symfit.fit(model, rows, sigma=given, sigma_x=0.05)
        for given in (sigma, {"A": "sa", "B": "sb"})
    )
    assert fit.n == wanted.n
    assert_allclose(fit.sse, wanted.sse, rtol=1e-9)
    assert_allclose(list(fit.stderr.values()), list(wanted.stderr.values()), rtol=1e-6)


@pytest.fixture
def counts():
    means = np.concatenate([[1], DECAY / 10, DECAY])
    groups = ["lone"] + ["few"] * len(X) + ["many"] * len(X)
    drawn = np.random.default_rng(2).poisson(means)
    return pd.DataFrame({"x": [1, *X, *X], "y": drawn, "g": groups})


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
def test_formulas_for_groups_of_counts_are_listed_by_their_deviance(counts):
    rows = counts[counts.g != "lone"]
    found = symfit.compare(["a*exp(-k*x)", "a*exp(-k*x)+c"], rows, by="g", noise="poisson")
    wanted = found.best.deviance.sum()
    assert_allclose(found.to_dict()["ranking"][0]["deviance"], wanted)
    assert "Params  Deviance" in str(found) and f"{wanted:.6g}" in str(found)


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
def test_a_batch_says_whose_counts_are_few(counts):
    report = " ".join(str(symfit.fit_many("a*exp(-k*x)", counts, by="g", noise="poisson")).split())
    assert f"only {counts.y[counts.g == 'few'].sum()} counts" in report
    assert "(judged by g few)" in report


@pytest.mark.parametrize("model", ["0 = t - m*day - b", "0 = m*day + b - t"])
def test_rows_and_error_bars_lie_on_an_axis_of_dates(table, model):
    axes = symfit.fit(model, table, sigma_x=0.1).plot().axes[0]
    ((points, _, bars),) = axes.containers
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    assert ((low < points.get_xydata()) & (points.get_xydata() < high)).all()
    assert_allclose([np.ptp(each.get_segments()[0], axis=0).max() for each in bars], [0.2, 0.2])


def test_counts_on_no_background_converge_at_the_edge_of_their_domain():
    drawn = np.random.default_rng(3).poisson(10 * np.exp(-0.7 * X), (100, len(X)))
    fits = symfit.fit_many("a*exp(-k*x)+c", x=X, y=drawn, noise="poisson")
    assert (fits.status == "converged").all()
    on_edge = fits.predict([X[-1]])[:, 0] < 1e-6
    assert on_edge.sum() > 20
    curve = "a*(exp(-k*x) - exp(-k*6)) + 1e-12"
    held = symfit.fit_many(curve, x=X, y=drawn[on_edge], noise="poisson")
    assert_allclose(fits.params["k"][on_edge], held.params["k"], rtol=1e-5)
