"""Ranking formulas, against statsmodels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.tools.eval_measures import aicc

import symfit

LINE, QUADRATIC, CUBIC = "m*x+b", "a*x**2+m*x+b", "m1*x**3+m2*x**2+m3*x+b"
DECAY, GROWTH = "a*exp(-k*x)+c", "a*exp(k*x)"
rng = np.random.default_rng(5)
X, WEIGHTS = np.arange(1.0, 31), rng.uniform(0.5, 2, 30)
Y = 20 * np.exp(-X / 15) + rng.normal(0, 0.5, 30)


@pytest.mark.parametrize("origin", [0, 1.7e9])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_criteria_and_f_tests_are_those_of_statsmodels(weights, origin):
    models = [LINE, QUADRATIC, CUBIC]
    comparison = symfit.compare(models, x=X + origin, y=Y, weights=weights)
    weights = 1.0 if weights is None else weights
    peers = {m: sm.WLS(Y, np.vander(X - 15, k), weights).fit() for k, m in enumerate(models, 2)}
    line = comparison.results[0]
    for fit, peer in zip(comparison.results[1:], list(peers.values())[1:]):
        assert fit.aic - line.aic == pytest.approx(peer.aic - peers[LINE].aic, rel=1e-9)
        assert fit.bic - line.bic == pytest.approx(peer.bic - peers[LINE].bic, rel=1e-9)
        corrected = [aicc(p.llf, 30, len(p.params) + 1) for p in (peer, peers[LINE])]
        assert fit.aicc - line.aicc == pytest.approx(corrected[0] - corrected[1], rel=1e-9)
    assert len(comparison.f_tests) == 2
    for test in comparison.f_tests:
        expected = peers[test.full].compare_f_test(peers[test.simple])
        assert (test.f, test.p, test.df[0]) == pytest.approx(expected, rel=1e-9)


def test_true_sigmas_rank_by_chi_square():
    line, quadratic = symfit.compare([LINE, QUADRATIC], x=X, y=Y, sigma=WEIGHTS).results
    chi2 = [sm.WLS(Y, np.vander(X, k), WEIGHTS**-2).fit().ssr for k in (2, 3)]
    assert quadratic.aic - line.aic == pytest.approx(chi2[1] - chi2[0] + 2, rel=1e-9)


@pytest.mark.parametrize(
    ("simple", "full", "is_nested"),
    [
        (GROWTH, DECAY, True),
        ("b", LINE, True),
        ("b", GROWTH, True),
        (GROWTH, CUBIC, False),
        (DECAY, CUBIC, False),
        (LINE, DECAY, False),  # only in the limit
        (LINE, GROWTH, False),
        (QUADRATIC, DECAY, False),
    ],
)
def test_nesting_is_found_where_it_is(simple, full, is_nested):
    tests = symfit.compare([full, simple], {"x": X, "y": Y}).f_tests
    assert [(test.simple, test.full) for test in tests] == [(simple, full)] * is_nested


def test_a_fixed_value_can_break_the_nesting():
    assert not symfit.compare([LINE, QUADRATIC], x=X, y=Y, fix={"a": 0.02}).f_tests
    assert not symfit.compare([LINE, QUADRATIC], x=X, y=Y, bounds={"a": (0.001, 1)}).f_tests


@pytest.mark.parametrize("form", ["frame", "dask", "arrays"])
def test_formulas_are_fitted_on_the_rows_that_all_can_use(form):
    frame = pd.DataFrame({"x1": X, "x2": np.where(X % 7, WEIGHTS, np.nan), "y": Y})
    given = {
        "frame": {"data": frame},
        "dask": {"data": dd.from_pandas(frame, npartitions=3)},
        "arrays": {"x": {"x1": frame.x1, "x2": frame.x2}, "y": Y},
    }[form]
    comparison, whole = symfit.compare(["m*x1+b", "m*x1+c*x2+b"], **given), frame.dropna()
    simple, full = (sm.OLS(whole.y, sm.add_constant(whole[c])).fit() for c in ("x1", ["x1", "x2"]))
    assert [(fit.n, fit.dropped) for fit in comparison.results] == [(26, 4)] * 2
    assert comparison.f_tests[0].f == pytest.approx(full.compare_f_test(simple)[0], rel=1e-9)


def test_what_cannot_be_ranked_is_refused():
    data = {"x": X, "y": Y, "z": Y[::-1]}
    apart = [symfit.fit(LINE, x=X, y=Y), symfit.fit(QUADRATIC, x=X[1:], y=Y[1:])]
    for arguments, options, message in [
        (([LINE, "log(y) = m*x+b"], data), {}, "same left side"),
        (([LINE, "z = m*x+b"], data), {}, "same left side"),
        (([LINE, QUADRATIC], data), {"robust": "huber"}, "robust="),
        (([LINE, QUADRATIC], data), {"start": {"q": 1}}, "'q'"),
        (([LINE], data), {}, "two or more"),
        (([LINE, QUADRATIC],), {}, "no data"),
        ((apart,), {}, "same rows"),
    ]:
        with pytest.raises(symfit.SymfitError, match=message):
            symfit.compare(*arguments, **options)


def test_the_command_ranks_the_sales_example(command):
    ran = command(CUBIC, "examples/tmall.csv", "--vs", QUADRATIC, "--vs", GROWTH, "--json")
    comparison = ran.record["comparison"]
    assert ran.status == 0 and ran.record["model"] == CUBIC
    x, y = pd.read_csv("examples/tmall.csv").to_numpy().T
    peers = {m: sm.OLS(y, np.vander(x, k)).fit() for k, m in ((3, QUADRATIC), (4, CUBIC))}
    scores = {entry["model"]: entry["aicc"] for entry in comparison["ranking"]}
    assert list(scores.values()) == sorted(scores.values()) and GROWTH in scores
    for model, peer in peers.items():
        assert scores[model] == pytest.approx(aicc(peer.llf, len(y), len(peer.params) + 1))
    assert [(t["simple"], t["full"]) for t in comparison["f_tests"]] == [(QUADRATIC, CUBIC)]
