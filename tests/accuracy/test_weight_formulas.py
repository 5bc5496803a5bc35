"""Sigmas and weights as formulas, against SciPy reweighted until it stands still."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import symfit
from symfit import SymfitError
from symfit.codegen.source.module import import_source

MODEL, X = "a*exp(-x/k) + c", np.linspace(0, 20, 50)


def curve(x, a, k, c):
    return a * np.exp(-x / k) + c


def measured(seed=0, share=0.1):
    rng = np.random.default_rng(seed)
    mean, err = curve(X, 100, 4, 3), rng.uniform(0.2, 0.6, 50)
    return pd.DataFrame({"x": X, "y": rng.normal(mean, np.hypot(err, share * mean)), "err": err})


def fixed_point(table, sigma, is_absolute):
    p, close = [100, 4, 3], dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)
    for _ in range(40):
        held = sigma(table, curve(X, *p)) + 0 * X
        p, covariance = optimize.curve_fit(curve, X, table.y, p, held, is_absolute, **close)
    return p, np.sqrt(np.diag(covariance))


def assert_as(fit, expected):
    assert fit.status == "converged"
    assert_allclose([list(fit.params.values()), list(fit.stderr.values())], expected, rtol=2e-6)


FORMULAS = [
    ("sigma", "3.0", lambda t, fit: 3.0),
    ("sigma", "2*err", lambda t, fit: 2 * t.err),
    ("sigma", "0.1 + 0.02*fit", lambda t, fit: 0.1 + 0.02 * fit),
    ("sigma", "sqrt(err^2 + (0.1*fit)^2)", lambda t, fit: np.hypot(t.err, 0.1 * fit)),
    ("weights", "1/y^2", lambda t, fit: abs(t.y)),
    ("weights", "1/max(x, 1)", lambda t, fit: np.sqrt(t.x.clip(1))),
    ("weights", "1/fit", lambda t, fit: np.sqrt(fit)),
    ("weights", "1/fit^2", lambda t, fit: fit),
]


@pytest.mark.parametrize(("keyword", "text", "sigma"), FORMULAS, ids=[f[1] for f in FORMULAS])
def test_the_fixed_point(keyword, text, sigma):
    table = measured()
    expected = fixed_point(table, sigma, keyword == "sigma")
    assert_as(symfit.fit(MODEL, table, **{keyword: text}), expected)
    arrays = {"x": {"x": X, "err": table.err}, "y": [measured(1).y, table.y]}
    assert_as(symfit.fit_many(MODEL, **arrays, **{keyword: text})[1], expected)


def test_rows_at_and_below_zero_under_weights_of_the_fit():
    table = measured(share=0.4)
    table.loc[[30, 40, 45], "y"] = 0.0, -1.0, 0.0
    expected = fixed_point(table, lambda t, fit: fit, is_absolute=False)
    assert_as(symfit.fit(MODEL, table, weights="1/fit^2"), expected)


@pytest.mark.parametrize("text", ["1/y^2", "1/fit^2"])
def test_a_prediction_takes_the_formula_at_its_point(text):
    fit = symfit.fit(MODEL, measured(), weights=text)
    value, confidence, prediction, _ = fit.predict_intervals(np.array([1.0, 25.0]))
    scatter = stats.t.ppf(0.975, 47) * fit.residual_sd * value
    assert_allclose(prediction.high - value, np.hypot(confidence.high - value, scatter))


def test_a_formula_may_name_a_response_that_is_guessed():
    table = measured().rename(columns={"x": "Time", "y": "Signal"})
    expected = symfit.fit(MODEL, measured(), weights="1/y^2").params
    assert symfit.fit(MODEL, table[["Time", "Signal"]], weights="1/Signal^2").params == expected
    assert (
        symfit.fit(MODEL, table, sigma="1*err").params
        == symfit.fit(MODEL, table, sigma="err").params
    )


def test_each_response_has_its_own(tmp_path):
    first, second = measured(), measured(1)
    table = pd.DataFrame({"x": X, "A": first.y, "B": second.y, "err": second.err})
    model = "A = a*exp(-x/k) + c; B = b*exp(-x/m) + d"
    for text in ("0.1*A + 0.4", "0.1*fit + 0.4"):
        fit = symfit.fit(model, table, sigma={"A": text, "B": "err"})
        alone = (
            symfit.fit(MODEL, first, sigma=text.replace("A", "y")),
            symfit.fit(MODEL, second, sigma="err"),
        )
        assert_allclose(list(fit.params.values()), [v for f in alone for v in f.params.values()])
        bands = fit.predict_intervals(2.0)
        for name, own in zip("AB", alone):
            assert_allclose(bands[name].prediction, own.predict_intervals(2.0).prediction, 1e-6)
        fit.write(tmp_path / "out.csv")
        fit.plot()
        assert text in fit.report()


def test_through_the_emitted_module():
    _, text, sigma = FORMULAS[3]
    module, table = (
        import_source(symfit.fit(MODEL, measured(), sigma=text).source, "m"),
        measured(1),
    )
    found = module.fit(table.x, table.y, err=table.err)
    assert_allclose(found, fixed_point(table, sigma, True)[0], rtol=1e-6)
    with pytest.raises(ValueError, match="depends on err"):
        module.fit(table.x, table.y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "1/x"}, "row 1.*not a positive number"),
        ({"sigma": "sqrt(x - 1)"}, "row 1.*not a positive number"),
        ({"sigma": "fit - 1000"}, "not a positive number at row 1"),
        ({"sigma": "a*fit"}, "a is a parameter"),
        ({"sigma": "2*nothing"}, "nothing matches no one column"),
        ({"sigma": "nothing"}, "There is no column"),
        ({"sigma": "0.1*fit", "robust": "huber"}, "does not work with robust="),
    ],
)
def test_refusals(options, message):
    with pytest.raises(SymfitError, match=message):
        symfit.fit(MODEL, measured(), **options)


def test_a_fixed_point_has_no_aic():
    with pytest.raises(SymfitError, match="no AIC"):
        symfit.compare([MODEL, "a*exp(-x/k)"], measured(), weights="1/fit")
