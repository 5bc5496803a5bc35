"""Errors, intervals, profiles and rankings with several responses, or a complex one."""

import pickle

import lmfit
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from response_helpers import (
    ARC,
    REACTION,
    arc,
    arc_table,
    criterion,
    minimum,
    misses,
    reaction,
    reaction_table,
)
from scipy import optimize, stats

import symfit
from symfit.data.table import COPIED_BYTES
from symfit.formula.derivatives.halves import HALVES
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate
from symfit.inference.inversion.enclosure import FormulaCurve

FRAME, CELL, AT = reaction_table(), arc_table(), np.array([0.5, 4.0, 12.0])
TWO_RATES = "B = top*(1 - exp(-k2*t)); A = A0*exp(-k*t)"


def slopes(function, p):
    return np.transpose([function(p + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(p))])


def best_of(curves, start):
    return minimum(lambda p: criterion(FRAME, curves(FRAME.t, *p)), np.array(start))


@pytest.fixture(scope="module")
def fit():
    return symfit.fit(REACTION, FRAME)


def test_figures_and_intervals_are_those_of_the_likelihood(fit):
    p, least = best_of(reaction, [5, 0.4, 300])
    left = dict(zip("AB", misses(FRAME, reaction(FRAME.t, *p))))
    noise = {name: np.sqrt(np.mean(r**2) * 47 / 44) for name, r in left.items()}

    def jacobian(name, t):
        return slopes(lambda q: reaction(t, *q)[name], p)

    rows = [jacobian(n, FRAME.t[FRAME[n].notna()].to_numpy()) / noise[n] for n in "AB"]
    covariance = np.linalg.inv(np.vstack(rows).T @ np.vstack(rows))
    assert_allclose(fit.covariance, covariance, rtol=1e-5)
    assert (fit.n, fit.dof, fit.dropped) == (47, 44, 3)
    assert fit.sse == pytest.approx(sum(r @ r for r in left.values()), rel=1e-6)
    assert fit.aic == pytest.approx(least + 47 * (np.log(2 * np.pi) + 1) + 2 * (3 + 2))
    bands, t = fit.predict_intervals(AT), stats.t.ppf(0.975, 44)
    for name, r in left.items():
        r2 = 1 - r @ r / (FRAME[name].var() * (len(r) - 1))
        assert_allclose(fit.responses[name], (len(r), r @ r, noise[name], r2), rtol=1e-6)
        value, J = reaction(AT, *p)[name], jacobian(name, AT)
        error = np.sqrt(np.sum(J @ covariance * J, axis=1))
        assert_allclose(fit.predict(AT)[name], value, rtol=1e-6)
        assert_allclose(bands[name].confidence.high - value, t * error, rtol=1e-4)
        assert_allclose(value - bands[name].prediction.low, t * np.hypot(error, noise[name]), 1e-4)
        assert bands[name].extrapolated.tolist() == [False, False, True]


def test_a_profile_lets_the_noise_levels_follow(fit):
    _, least = best_of(reaction, [5, 0.4, 300])
    for k in fit.profile()["k"]:
        _, found = best_of(lambda t, A0, gain, k=k: reaction(t, A0, k, gain), [5, 300])
        assert 44 * np.expm1((found - least) / 47) == pytest.approx(stats.f.ppf(0.95, 1, 44), 1e-4)


def test_a_nested_test_is_one_of_the_likelihood_ratio():
    def two_rates(t, top, k2, A0, k):
        return {"A": A0 * np.exp(-k * t), "B": top * (1 - np.exp(-k2 * t))}

    fall = best_of(reaction, [5, 0.4, 300])[1] - best_of(two_rates, [1500, 0.4, 5, 0.4])[1]
    (test,) = symfit.compare([REACTION, TWO_RATES], FRAME).f_tests
    assert (test.simple, test.df) == (REACTION, (1, 43))
    assert test.f == pytest.approx(43 * np.expm1(fall / 47), rel=1e-6)
    assert not symfit.compare([REACTION, "A = a + b*t; B = c + d*t"], FRAME).f_tests
    with pytest.raises(symfit.SymfitError, match="of A and B against one of A:"):
        symfit.compare([REACTION, "A = A0*exp(-k*t)"], FRAME)


def test_arrays_are_compared_on_the_rows_that_all_formulas_can_use():
    x2 = np.where(FRAME.index == 5, np.nan, np.cos(FRAME.index))
    formulas = ["A = a*exp(-k*x1); log(B) = b", "A = a*exp(-k*x1); log(B) = b + c*x2"]
    y = {"A": FRAME.A, "B": FRAME.B + 500}
    ranked = symfit.compare(
        [formula.replace("= b", "= b + 0*x1") for formula in formulas],
        x={"x1": FRAME.t, "x2": x2},
        y=y,
    )
    assert [result.n for result in ranked.results] == [45, 45]
    assert [test.df for test in ranked.f_tests] == [(1, 41)]


@pytest.mark.parametrize("options", [{}, {"robust": "huber"}])
@pytest.mark.parametrize("unit", [1e-9, 1e7])
def test_the_units_of_one_column_change_nothing_else(unit, options):
    fit, other = (symfit.fit(REACTION, FRAME.assign(B=FRAME.B * u), **options) for u in (1, unit))
    assert other.r2 == pytest.approx(fit.r2, rel=1e-8)
    assert_allclose(other.responses["A"], fit.responses["A"], rtol=1e-5)
    assert other.responses["B"].noise == pytest.approx(unit * fit.responses["B"].noise, rel=1e-5)
    assert_allclose(other.profile()["k"], fit.profile()["k"], rtol=1e-5)
    for name, size in (("A", 1), ("B", unit)):
        bands = (each.predict_intervals(AT)[name].prediction for each in (other, fit))
        assert_allclose(next(bands), size * np.array(next(bands)), rtol=1e-5)
    if not options:
        first, second = (
            symfit.compare([REACTION, TWO_RATES], FRAME.assign(B=FRAME.B * u)) for u in (1, unit)
        )
        assert second.f_tests[0].p == pytest.approx(first.f_tests[0].p, rel=1e-5)
        gaps = [each.results[0].aicc - each.results[1].aicc for each in (first, second)]
        assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)


def test_a_new_measurement_has_its_own_responses_sigma_or_weight():
    frame = FRAME.assign(dA=0.1 + 0.01 * FRAME.t)
    known = symfit.fit(REACTION, frame, sigma={"A": "dA", "B": 60.0})
    left = misses(frame, known.predict(frame.t))
    chi2 = np.sum((left[0] / frame.dA[frame.A.notna()]) ** 2) + np.sum((left[1] / 60) ** 2)
    assert known.reduced_chi2 == pytest.approx(chi2 / 44)
    assert known.aic == pytest.approx(chi2 + 47 * np.log(2 * np.pi) + 2 * 3)

    def scatter(fit, name, **given):
        value, near, far, _ = fit.predict_intervals(4.0, **given)[name]
        return np.sqrt((far.high - value) ** 2 - (near.high - value) ** 2) / fit.quantile(0.95)

    assert_allclose([scatter(known, name) for name in "AB"], [0.14, 60])
    assert_allclose([scatter(known, name, weights={"B": 7}) for name in "AB"], [0.14, 7])
    weighted = symfit.fit(REACTION, frame, weights={"A": "dA"})
    assert scatter(weighted, "A", weights={"A": 4}) == pytest.approx(
        weighted.responses["A"].noise / 2
    )
    with pytest.raises(symfit.SymfitError, match="the responses are A, B"):
        known.predict_intervals(1, weights={"C": 1})


def test_inversion_takes_the_name_of_a_response(fit):
    (root,) = fit.invert(900, response="B")
    assert fit.predict(root.x)["B"] == pytest.approx(900)
    assert fit.predict_intervals(root.prediction.low)["B"].prediction.high == pytest.approx(900)
    for name in (None, "C"):
        with pytest.raises(symfit.SymfitError, match="one real curve: A or B"):
            fit.invert(1, response=name)


@pytest.mark.parametrize(
    ("left", "data"),
    [
        ("re + 1j*im", CELL),
        ("re - 1j*im", CELL.assign(im=-CELL.im)),
        ("Z", {"f": CELL.f, "Z": (CELL.re + 1j * CELL.im).to_numpy()}),
    ],
)
def test_a_complex_response_agrees_with_lmfit(left, data):
    fit, Z = symfit.fit(f"{left} = {ARC}", data), (CELL.re + 1j * CELL.im).to_numpy()
    known = lmfit.Model(arc).fit(Z, f=CELL.f.to_numpy(), R0=10, R1=100, tau=1e-3)
    assert_allclose(fit.covariance, known.covar, rtol=1e-3)
    assert_allclose(fit.predict(CELL.f), known.best_fit, rtol=1e-5)
    assert isinstance(fit.predict(1), complex)
    value, near, far, _ = fit.predict_intervals(CELL.f, level=0.9)
    _, R1, tau = known.best_values.values()
    turn = 2j * np.pi * CELL.f.to_numpy()
    J = np.transpose([turn**0, 1 / (1 + turn * tau), -R1 * turn / (1 + turn * tau) ** 2])
    for half in (np.real, np.imag):
        error = np.sqrt(np.sum(half(J) @ known.covar * half(J), axis=1))
        assert_allclose(half(near.high - value), stats.t.ppf(0.95, 77) * error, rtol=1e-3)
        scatter = np.sqrt(half(value - far.low) ** 2 - half(value - near.low) ** 2)
        assert_allclose(scatter, stats.t.ppf(0.95, 77) * np.sqrt(known.redchi), rtol=1e-6)
    ends = known.conf_interval(sigmas=[0.95])
    for name, interval in fit.profile().items():
        assert_allclose(interval, [ends[name][0][1], ends[name][2][1]], rtol=1e-4)


def test_a_profile_that_bends_is_explored_on_a_complex_curve():
    cell = CELL[CELL.f > 600]
    fit, Z = symfit.fit(f"re + 1j*im = {ARC}", cell), cell.re + 1j * cell.im
    (low, high), limit = fit.profile()["tau"], stats.f.ppf(0.95, 1, fit.dof)

    def rise(tau):
        _, sse = minimum(lambda p: np.sum(abs(Z - arc(cell.f, *p, tau)) ** 2), [10, 1e5 * tau])
        return fit.dof * (sse / fit.sse - 1)

    assert rise(low) == pytest.approx(limit, rel=1e-4)
    assert high == np.inf and 0 < rise(1e3) < limit  # a bare capacitor fits as well


def test_half_of_a_complex_curve_is_inverted():
    fit = symfit.fit(f"re + 1j*im = {ARC}", CELL)
    top = 1 / (2 * np.pi * fit.params["tau"])
    for depth in (-20, -0.499999 * fit.params["R1"]):
        known = [
            optimize.brentq(lambda f, depth=depth: arc(f, **fit.params).imag - depth, *ends)
            for ends in ((0.1, top), (top, 1e5))
        ]
        assert_allclose([root.x for root in fit.invert(depth, response="im")], known, rtol=1e-8)
    with pytest.raises(symfit.SymfitError, match="re or im"):
        fit.invert(1)


U = "(x - 1 + 1j*(x**2 - 0.7))"
CALLS = [f"{name}({U})" for name in HALVES.keys() - {"neg", "add", "mul", "inv", "pow"}]


@pytest.mark.parametrize("half", ["real", "imag"])
@pytest.mark.parametrize(
    "text",
    [*sorted(CALLS), f"-{U}**-3", f"{U}**(x + 2j)", f"2**{U}", f"where(x < 1, {U}**2, x**3)"],
)
def test_bounds_hold_a_complex_curve_and_its_slope(half, text):
    model, x = parse(f"{half}({text})").model, np.linspace(0.05, 2, 60)
    value, slope = FormulaCurve(model, "x", {}).over(x - 1e-5, x + 1e-5)
    low, middle, high = (evaluate(model, {"x": x + step}) for step in (-1e-6, 0, 1e-6))
    assert (value.holds(middle) & slope.holds((high - low) / 2e-6)).all()
    assert np.max(value.high - value.low) < 1e-2 * np.max(abs(middle))


def test_the_fitted_formula_keeps_its_statements_and_draws_the_curve():
    x = np.linspace(-4, 4, 60)
    y = 3 * np.exp(-((x + 1) ** 2)) + 0.01 * np.sin(x**3 * 99)
    fit = symfit.fit("wide = 2*half; y = gaussian(x, area, centre, wide)", x=x, y=y)
    assert fit.formula.startswith("wide = 2*0.83") and "; y = gaussian(x, 5.3" in fit.formula
    assert_allclose(evaluate(parse(fit.formula).model, {"x": x}), fit.predict(x), atol=1e-10)
    assert r"\\ y &= \operatorname{gaussian}\left(x, 5.3" in fit.latex()
    both = symfit.fit(REACTION, FRAME)
    for name, _, curve, _ in parse(both.formula).statements:
        assert_allclose(evaluate(curve, {"t": AT}), both.predict(AT)[name.text], rtol=1e-9)
    assert symfit.Model("Z = a/(1 + 2j*x) - 1j").latex() == (
        r"Z = \frac{a}{1 + 2\,\mathrm{i}\,x} - \mathrm{i}"
    )


def test_a_linear_model_with_a_definition_is_centred_where_it_must_be():
    x = 1.7e9 + np.arange(30.0)
    fit = symfit.fit("bend = a*x**2; y = bend + m*x + b", x=x, y=(x - x[9]) ** 2 + np.sin(x))
    assert "Centred form" in fit.report()
    assert_allclose(evaluate(parse(fit.formula).model, {"x": x}), fit.predict(x), atol=1e-9)


@pytest.mark.parametrize("formula", ["A = a*exp(-k*x); B = a*x", "Z = a/(1 + 1j*k*x)"])
def test_a_models_loss_is_the_plain_sum_over_its_responses(formula):
    model, x = symfit.Model(formula), np.array([1.0, 2.0])
    data = {"x": x, "A": x / 3, "B": x**2, "Z": x - 0.5j}

    def loss(a, k):
        curves = {"A": a * np.exp(-k * x), "B": a * x, "Z": a / (1 + 1j * k * x)}
        return sum(np.sum(abs(data[name] - curves[name]) ** 2) for name in model.responses)

    def total(expression):
        written = expression.subs(sympy.Symbol("n", integer=True), 2).doit()
        cells = {
            each: data[each.base.name][each.indices[0]] for each in written.atoms(sympy.Indexed)
        }
        return float(written.subs(cells).subs({"a": 2, "k": 0.3}).evalf())

    assert total(model.loss) == pytest.approx(loss(2, 0.3))
    assert total(model.gradient["k"]) == pytest.approx(
        (loss(2, 0.300001) - loss(2, 0.299999)) / 2e-6
    )


def test_equal_fits_are_named_and_survive_pickling():
    t = FRAME.t.to_numpy()
    y = {"A": 2 * (np.exp(-0.2 * t) - np.exp(-1.5 * t)) + 0.01 * np.sin(99 * t**2), "B": FRAME.B}
    formula = "A = c*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x)); B = top*(1 - exp(-k*x))"
    fit = pickle.loads(pickle.dumps(symfit.fit(formula, x=t, y=y)))
    (other,) = fit.equivalent
    assert_allclose([other["ka"], other["ke"]], [fit.params["ke"], fit.params["ka"]], rtol=1e-6)
    assert fit.to_dict(predict=[1])["predictions"][1]["response"] == "B"


def test_large_arrays_keep_their_answers_and_are_not_written_once_edited(tmp_path):
    columns = {name: np.array(c) for name, c in reaction_table(COPIED_BYTES // 8).items()}
    fit = symfit.fit(REACTION, columns, sigma={"A": 0.1, "B": 60.0})
    before = fit.predict_intervals(1.0)
    columns["B"][1000] += 1
    assert fit.predict_intervals(1.0) == before
    with pytest.raises(symfit.SymfitError, match="changed since the fit"):
        fit.write(tmp_path / "rows.parquet")


def test_a_descent_reports_the_errors_where_it_stopped():
    frame = FRAME.assign(B=FRAME.B / 300)
    with pytest.warns(symfit.FitWarning, match="above its minimum"):
        fit = symfit.fit(REACTION, frame, pooled=True, method="gd", steps=20)
    left = misses(frame, reaction(frame.t, **fit.params))
    assert_allclose([each.sse for each in fit.responses.values()], [r @ r for r in left])


def test_a_batch_gives_each_curve_the_figures_of_its_own_fit():
    groups = [reaction_table(seed=i, A0=4 + i).assign(g=i) for i in range(3)]
    groups[2].loc[2:, "B"] = np.nan
    with pytest.warns(symfit.FitWarning, match="1 of 3 .* failed"):
        fits = symfit.fit_many(REACTION, pd.concat(groups), by="g")
    assert "B has no more observations than parameters" in fits[2].warnings[0]
    for i in range(2):
        alone = symfit.fit(REACTION, groups[i])
        for name, figures in alone.responses.items():
            assert_allclose(np.array(fits.responses[name])[:, i], figures, rtol=1e-6)
            assert fits.to_arrow()[f"{name}_noise"][i].as_py() == pytest.approx(figures.noise)
            bands = (each.predict_intervals(AT)[name].prediction for each in (fits[i], alone))
            assert_allclose(*bands, rtol=1e-6)


def test_groups_with_shared_parameters_have_one_level_for_each_response():
    groups = [reaction_table(seed=i, A0=4 + i).assign(g=i) for i in range(3)]
    fits = symfit.fit_many(REACTION, pd.concat(groups), by="g", shared="k")
    left = zip(*(misses(frame, fit.predict(frame.t)) for frame, fit in zip(groups, fits)))
    for figures, own in zip(fits.responses.values(), left):
        assert_allclose(figures.sse, [r @ r for r in own], rtol=1e-5)
        assert_allclose(figures.noise, np.sqrt(np.mean(np.concatenate(own) ** 2) * 141 / 134), 1e-5)
