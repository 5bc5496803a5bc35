"""Implicit curves, held to their geometry."""

import numpy as np
import pandas as pd
import pytest
from fit_helpers import assert_same_fit
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import symfit
from symfit.codegen.source.module import import_source

CIRCLE = "0 = (x-a)**2 + (y-b)**2 - r**2"
UPRIGHT = "0 = (x-a)**2/A**2 + (y-b)**2/B**2 - 1"
TURNED = (
    "u = (x-a)*cos(t) + (y-b)*sin(t); v = (y-b)*cos(t) - (x-a)*sin(t); 0 = (u/A)**2 + (v/B)**2 - 1"
)
BORE = "examples/bore.csv", "--sigma-x", "x=sx", "--sigma-x", "y=sy"

pytestmark = pytest.mark.filterwarnings("error")


def on_ellipse(angles, a, b, wide, high, turn=0.0):
    points = (wide * np.cos(angles) + 1j * high * np.sin(angles)) * np.exp(1j * turn)
    return np.array([a + points.real, b + points.imag])


def measured(*ellipse, seed=0, arc=4.0, rows=40, noise=0.05):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, arc, rows) + seed
    return angles, *rng.normal(on_ellipse(angles, *ellipse), noise)


def geometric_circle(x, y, start):
    def misses(p):
        return np.hypot(x - p[0], y - p[1]) - p[2]

    return least_squares(misses, start, "3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)


@pytest.mark.parametrize(("centre", "radius", "arc"), [(2, 3, 6), (-1e4, 3, 1.5), (1e-5, 2e-6, 3)])
def test_a_circle_is_that_of_least_distances(centre, radius, arc):
    _, x, y = measured(centre, 2 * centre, radius, radius, arc=arc, noise=radius / 100)
    fit = symfit.fit(CIRCLE, x=x, y=y)
    peer = geometric_circle((x - centre) / radius, (y - 2 * centre) / radius, [0, 0, 1])
    covariance = np.linalg.inv(peer.jac.T @ peer.jac) * 2 * peer.cost / fit.dof
    assert (fit.status, fit.notes) == ("converged", [])
    assert_allclose((fit.outcome.params - [centre, 2 * centre, 0]) / radius, peer.x, atol=1e-7)
    assert_allclose(fit.covariance / radius**2, covariance, rtol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_turned_ellipse_with_unequal_errors(seed):
    truth = [30, -20, 5, 2, 0.5 * seed]
    angles, x, y = measured(*truth, seed=seed, arc=3.5 + 0.4 * seed)
    fit = symfit.fit(TURNED, x=x, y=y, sigma_x={"x": 0.03, "y": 0.08})

    def misses(values):
        return ((on_ellipse(values[5:], *values[:5]) - [x, y]) / [[0.03], [0.08]]).ravel()

    peer = least_squares(misses, np.append(truth, angles), xtol=1e-14, ftol=1e-14)
    assert fit.status == "converged"
    assert fit.sse == pytest.approx(2 * peer.cost, rel=1e-8)
    order = [0, 1, 2, 3, 4] if fit.params["A"] > fit.params["B"] else [0, 1, 3, 2, 4]
    errors = np.sqrt(np.linalg.inv(peer.jac.T @ peer.jac).diagonal())
    assert_allclose([fit.params[name] for name in "abAB"], peer.x[order[:4]], rtol=1e-5)
    assert_allclose([fit.stderr[name] for name in "abABt"], errors[order], rtol=1e-4)


def test_rows_inside_a_thin_ellipse_go_to_its_nearer_side(tmp_path):
    _, x, y = measured(0, 0, 5, 0.5, arc=6.2, rows=200, noise=0.25)
    fit = symfit.fit(UPRIGHT, x=x, y=y)
    fit.write(tmp_path / "rows.csv")
    rows, p = pd.read_csv(tmp_path / "rows.csv"), fit.params
    curve = on_ellipse(np.linspace(0, 2 * np.pi, 20_000), p["a"], p["b"], p["A"], p["B"])
    nearest = np.hypot(x[:, None] - curve[0], y[:, None] - curve[1]).min(axis=1)
    assert list(rows) == ["x", "y", "distance", "x_nearest", "y_nearest"]
    assert_allclose(abs(rows.distance), nearest, atol=1e-3)
    assert_allclose(fit.predict(rows.x_nearest, rows.y_nearest), 0, atol=1e-9)


def test_a_curve_that_has_no_explicit_form():
    current = np.geomspace(0.05, 3, 40)
    x, y = np.random.default_rng(0).normal(
        [np.log1p(current / 0.02) / 2 + 0.4 * current, current], 0.003
    )
    fit = symfit.fit("0 = i*(exp((x - y*R)/n) - 1) - y", x=x, y=y)
    assert fit.status == "converged"
    assert (abs(fit.outcome.params - [0.02, 0.4, 0.5]) < 3 * fit.outcome.stderr).all()


def test_an_explicit_model_written_implicitly_has_the_same_fit():
    table = pd.read_csv("examples/uptake.csv")
    plain = symfit.fit("rate = Vm*conc/(K+conc)", table, sigma="rate_sd", sigma_x="conc_sd")
    errors = {"conc": "conc_sd", "rate": "rate_sd"}
    assert_same_fit(symfit.fit("Vm*conc - rate*(K+conc) = 0", table, sigma_x=errors), plain)


def test_a_sphere():
    points = np.random.default_rng(0).normal(size=(3, 50))
    x, y, z = 2 * points / np.linalg.norm(points, axis=0) + [[1], [2], [3]]
    fit = symfit.fit("0 = (x-a)**2 + (y-b)**2 + (z-c)**2 - r**2", {"x": x, "y": y, "z": z})
    assert (fit.status, fit.notes) == ("converged", [])
    assert fit.params == pytest.approx({"a": 1, "b": 2, "c": 3, "r": 2})
    assert len(fit.plot().axes) == 2


def test_a_free_scale_is_named_and_still_gives_the_curve():
    rng = np.random.default_rng(0)
    x, y = rng.normal([np.full(30, 3.0), np.linspace(0, 5, 30)], 0.1)
    with pytest.warns(symfit.FitWarning, match="multiplied by one number"):
        free = symfit.fit("0 = a*x + b*y + c", x=x, y=y)
    held = symfit.fit("0 = a*x + b*y + c", x=x, y=y, fix={"a": 1})
    least = np.linalg.svd([x - x.mean(), y - y.mean()])[1][-1] ** 2
    assert (free.status, held.status) == ("undetermined", "converged")
    assert_allclose([free.sse, held.sse], least)


def test_rows_on_a_line_have_no_circle():
    with pytest.warns(symfit.FitWarning, match="cannot separate a, b and r"):
        fit = symfit.fit(CIRCLE, x=np.arange(10.0), y=2 * np.arange(10.0))
    assert fit.status == "undetermined"


def test_many_circles_alone_and_with_one_radius():
    curves = [measured(10 * i, -7 * i, 3, 3, seed=i)[1:] for i in range(30)]
    x, y = np.array(curves).transpose(1, 0, 2)
    fits = symfit.fit_many(CIRCLE, x=x, y=y, sigma_x=0.05)
    for i in (0, 1, 17, 29):
        alone = symfit.fit(CIRCLE, x=x[i], y=y[i], sigma_x=0.05)
        assert_allclose(fits[i].outcome.params, alone.outcome.params, atol=1e-6)
    assert "Σ distance²" in fits.report() and len(fits.plot().axes) == 24

    table = pd.DataFrame({"x": x[:4].ravel(), "y": y[:4].ravel(), "hole": np.arange(4).repeat(40)})
    shared = symfit.fit_many(CIRCLE, table, by="hole", shared="r")

    def misses(p):
        return (np.hypot(x[:4] - p[:4, None], y[:4] - p[4:8, None]) - p[8]).ravel()

    peer = least_squares(misses, [0, 10, 20, 30, 0, -7, -14, -21, 3], xtol=1e-14, ftol=1e-14)
    assert_allclose(
        [*shared.params["a"], *shared.params["b"], shared.params["r"][0]], peer.x, atol=1e-6
    )


def test_many_rows_lead_in_on_a_sample():
    _, x, y = measured(2, -1, 3, 3, rows=70_000)
    peer = geometric_circle(x, y, [2, -1, 3])
    assert_allclose(symfit.fit(CIRCLE, x=x, y=y).outcome.params, peer.x, atol=1e-8)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_robust_circle(loss):
    _, x, y = measured(2, -1, 3, 3, arc=6)
    x[[3, 4, 20]] += [6, 9, -2]
    fit = symfit.fit(CIRCLE, x=x, y=y, robust=loss)
    assert fit.status == "converged"
    assert_allclose(fit.outcome.params, [2, -1, 3], atol=0.05)


def test_the_emitted_module():
    _, x, y = measured(2, -1, 3, 3)
    fit = symfit.fit(CIRCLE, x=x, y=y, sigma_x={"x": 0.1, "y": 0.05})
    module = import_source(fit.source, "emitted_circle")
    found = module.fit(x, y, start=[1, 0, 2], sigma_x={"x": 0.1, "y": 0.05})
    assert_allclose(found, fit.outcome.params, rtol=1e-9)
    assert_allclose(module.predict(x, y), fit.predict(x, y), atol=1e-12)
    with pytest.raises(ValueError, match="Pass them as sigma_x"):
        module.fit(x, y)


def test_a_circle_is_drawn_whole_and_round():
    _, x, y = measured(2, -1, 3, 3, arc=3)
    fit = symfit.fit(CIRCLE, x=x, y=y, sigma_x=0.05)
    figure, (a, b, r) = fit.plot(), fit.params.values()
    figure.draw_without_rendering()
    axes = figure.axes[0]
    (line,) = (each for each in axes.lines if each.get_label() == "fit")
    across, up = np.ma.compress_rows(np.ma.masked_invalid(line.get_xydata())).T
    assert_allclose(np.hypot(across - a, up - b), r, rtol=1e-3)
    assert axes.get_ylim()[0] < b - r
    wide, high = np.ptp(axes.transData.transform([(a - r, b - r), (a + r, b + r)]), axis=0)
    assert wide == pytest.approx(high, rel=1e-3)


def test_the_command(command):
    asked = "--invert", "-3", "--derive", "area = pi*r^2", "--profile", "--vs", UPRIGHT
    record = command(CIRCLE, *BORE, *asked, "--json").record
    a, b, r = record["params"].values()
    (found,) = record["inversions"][0]["solutions"][:1]
    assert found["x"] == pytest.approx(a - np.sqrt(r**2 - (b + 3) ** 2))
    assert found["confidence"][0] < found["x"] < found["confidence"][1]
    assert record["derived"]["area"]["value"] == pytest.approx(np.pi * r**2)
    assert record["r2"] is None and len(record["comparison"]["f_tests"]) == 1
    assert "\ny against x\n" in command(CIRCLE, *BORE, "--plot", "-").out
    assert "with f = 0" in command(CIRCLE, "--explain").out


def test_two_columns_are_x_and_y_whatever_their_headers():
    _, x, y = measured(2, -1, 3, 3)
    fit = symfit.fit("0 = (y-b)**2 + (x-a)**2 - r**2", {"east": x, "north": y}, where="y > -9")
    assert fit.variables == {"x": "east", "y": "north"}
    assert symfit.fit(CIRCLE, x=(x, y)).params == pytest.approx(fit.params)


@pytest.mark.parametrize(
    ("formula", "how", "words"),
    [
        (CIRCLE, {"sigma_x": "s", "sigma": 1.0}, "has no response"),
        (CIRCLE, {"sigma_x": {"x": "s", "y": 0}}, "no error in any variable"),
        ("0 = (x-a)**2 + (y-b)**2 + 1", {}, "never came to 0"),
        ("0 = x - a", {}, "two variables or more"),
        (f"{CIRCLE}; k = 2*r", {}, "it comes last"),
        (f"s = a*x; {CIRCLE}", {}, "s is a response"),
        ("0 = x + 1j*a*y", {}, "must be real"),
    ],
)
def test_refusals(formula, how, words):
    _, x, y = measured(2, -1, 3, 3)
    with pytest.raises(symfit.SymfitError, match=words):
        symfit.fit(formula, {"x": x, "y": y, "s": np.arange(40.0)}, **how)


def test_a_curve_is_not_ranked_against_a_response():
    _, x, y = measured(2, -1, 3, 3, arc=1)
    with pytest.raises(symfit.SymfitError, match="Write each of them as 0"):
        symfit.compare([CIRCLE, "m*x + b"], {"x": x, "y": y})
