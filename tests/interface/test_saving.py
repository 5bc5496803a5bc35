"""A saved fit answers as the fit did, to the last digit, without its rows."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
DECAY, CUBIC, TWO = "a*exp(-k*x)+c", "poly(x, 3)", "A = a*x+b; B = c*x+b"
X = np.linspace(0.1, 4, 30)
NOISE = np.random.default_rng(2).normal(0, 0.03, (3, 30))
Y = 3 * np.exp(-X) + 0.5 + NOISE[0]
TABLE = {"x": X, "y": Y, "err": 0.02 + X / 50, "n": np.arange(200, 230)}
PAIR = {"x": X, "A": 2 * X + 1 + NOISE[0], "B": np.where(X > 3.5, np.nan, 1 - X + 9 * NOISE[1])}
PAIR["err"] = TABLE["err"]
COUNTS = TABLE | {"y": np.rint(50 * Y)}
LONG = np.random.default_rng(0).uniform(0, 4, 5000)
DAYS = np.datetime64("2024-03-01T06:00:00.000000123") + (X * 864e11).astype("m8[ns]")
CIRCLE = {"x": (2 + NOISE[0]) * np.cos(2 * X), "y": (2 + NOISE[0]) * np.sin(2 * X)}
AT = [0.5, 2.0, 6.0]
ASKED = {"predict": AT, "invert": [1.5], "derive": ["curve(1)", "slope(1)", "area(0, 2)", "peak()"]}
OF_TWO = {"predict": AT, "invert": {"B": [-1]}, "derive": "area(A, 0, c)"}

CASES = {
    "plain": (DECAY, TABLE, {"y": "y"}, ASKED | {"excel": True}),
    "limits": (DECAY, TABLE, {"fix": {"c": 0.5}, "bounds": {"k": (0, 0.9)}}, ASKED),
    "sigma": (DECAY, TABLE, {"sigma": "err", "where": "x > 0.2"}, ASKED),
    "many sigmas": (DECAY, {"x": LONG, "y": np.exp(-LONG)}, {"sigma": 1 + np.sin(LONG) / 2}, ASKED),
    "weights": (DECAY, TABLE, {"weights": "n"}, ASKED),
    "robust": (DECAY, TABLE, {"robust": "cauchy"}, ASKED),
    "descent": ("m*x+b", TABLE, {"method": "gd", "steps": 50}, ASKED),
    "poisson": (DECAY, COUNTS, {"noise": "poisson"}, ASKED | {"invert": [60]}),
    "binomial": (DECAY, COUNTS, {"noise": "binomial", "trials": "n"}, ASKED | {"invert": [0.4]}),
    "relative": (DECAY, TABLE, {"noise": "relative"}, ASKED),
    "formula of y": (DECAY, TABLE, {"weights": "1/y^2"}, ASKED),
    "formula of a column": (DECAY, TABLE, {"sigma": "2*err"}, ASKED),
    "formula of the fit": (DECAY, TABLE, {"sigma": "err + 0.01*fit"}, ASKED),
    "errors in x": (DECAY, TABLE, {"sigma": 0.03, "sigma_x": "err"}, ASKED),
    "implicit": ("0 = (x-a)**2 + (y-b)**2 - r**2", CIRCLE, {}, {"invert": [1], "derive": "r**2"}),
    "timestamps": (
        CUBIC,
        {"x": 1.7e9 + 900 * X, "y": Y},
        {},
        {"predict": [1.7e9 + 99], "invert": [1.5], "derive": "slope(1700000500)", "excel": True},
    ),
    "dates": (CUBIC, {"x": DAYS, "y": Y}, {"time_unit": "h"}, ASKED | {"predict": ["2024-03-02"]}),
    "durations": (CUBIC, {"x": DAYS - DAYS[0], "y": Y}, {}, ASKED | {"predict": ["36:00:00"]}),
    "units": (CUBIC, {"x": [f"{x} min" for x in X], "y": Y}, {}, ASKED | {"predict": ["90s"]}),
    "row numbers": (CUBIC, {"y": Y}, {}, ASKED),
    "constant": ("c", {"y": Y}, {"sigma": 0.5 + X}, {"predict": [1]}),
    "undetermined": ("a*b*x+c", TABLE, {}, ASKED),
    "no freedom": ("m*x+b", {"x": [1, 2], "y": [1, 3]}, {}, ASKED),
    "responses": (TWO, PAIR, {}, OF_TWO),
    "responses with sigmas": (TWO, PAIR, {"sigma": {"A": "err", "B": 0.3}}, OF_TWO),
    "robust responses": (TWO, PAIR, {"robust": "huber"}, OF_TWO),
    "responses with errors in x": (TWO, PAIR, {"sigma": 0.1, "sigma_x": "err"}, OF_TWO),
    "complex": ("Z = a*x + b + 1j*c*x", {"x": X, "Z": Y + 1j * PAIR["A"]}, {}, {"predict": AT}),
    "a chosen degree": ("poly(x, auto)", TABLE, {}, ASKED),
    "peaks": (
        "peaks(gaussian, x, auto)",
        {"x": X, "y": np.exp(-4 * (X - 2) ** 2) + NOISE[0]},
        {},
        ASKED,
    ),
    "responses with formulas": (TWO, PAIR, {"sigma": {"A": "2*err", "B": "0.1 + x/9"}}, OF_TWO),
    "states": ("dy/dx = -k*(y - c); y(0) = y0", TABLE, {}, ASKED),
}


def reloaded(fit, folder):
    fit.save(folder / "fit.json")
    return symfit.load(folder / "fit.json")


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_fit_gives_the_same_answers(case, tmp_path):
    model, table, options, asked = CASES[case]
    result = symfit.fit(model, table, **options)
    loaded, text = reloaded(result, tmp_path), (tmp_path / "fit.json").read_text()
    assert json.loads(text).items() >= result.to_dict().items()
    assert loaded.to_dict(level=0.9, **asked) == result.to_dict(level=0.9, **asked)
    assert loaded.report(**asked) == result.report(**asked)
    assert loaded.source == result.source
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == text
    assert pickle.loads(pickle.dumps(loaded)).to_dict() == result.to_dict()


def test_timestamps_keep_their_digits(tmp_path):
    x = 1.7e9 + 900 * X
    loaded = reloaded(symfit.fit(CUBIC, x=x, y=Y), tmp_path)
    assert_allclose(loaded.predict(x), np.polynomial.Polynomial.fit(x, Y, 3)(x), rtol=1e-8)


def test_criteria_and_code_need_no_rows(tmp_path):
    result = symfit.fit(DECAY, COUNTS, noise="poisson")
    loaded = reloaded(result, tmp_path)
    assert (loaded.aic, loaded.bic, loaded.latex()) == (result.aic, result.bic, result.latex())
    codes = []
    for fit in (result, loaded):
        fit.emit(tmp_path / "cal.c")
        codes.append((tmp_path / "cal.c").read_text())
    assert codes[0] == codes[1]


def test_no_response_is_in_the_file(tmp_path):
    symfit.fit(TWO, PAIR, sigma=0.1, sigma_x="err").save(tmp_path / "fit.json")
    text = (tmp_path / "fit.json").read_text()
    assert repr(float(X[7])) in text
    assert not any(repr(value) in text for value in PAIR["A"].tolist())


GROUPS = {
    "x": np.r_[X, X, 1.0],
    "y": np.r_[Y, 2 * Y + NOISE[1], 1.0],
    "run": [7] * 30 + [3] * 30 + [5],
    "day": ["Mon"] * 61,
}


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DECAY, {"by": "run"}),
        (DECAY, {"by": ["run", "day"], "sigma": 0.03 + GROUPS["x"] / 50}),
        (DECAY, {"by": "run", "shared": "k"}),
        (CUBIC, {"by": "run", "shared": "c3"}),
        (CUBIC, {"by": "run", "robust": "huber"}),
    ],
)
def test_a_loaded_batch(model, options, tmp_path):
    fits = symfit.fit_many(model, GROUPS, **options)
    loaded = reloaded(fits, tmp_path)
    assert loaded.to_dict(**ASKED) == fits.to_dict(**ASKED)
    assert (str(loaded), loaded.groups) == (str(fits), fits.groups)
    assert loaded.to_pandas().equals(fits.to_pandas())
    assert_array_equal(loaded.predict(AT), fits.predict(AT))
    assert reloaded(fits[1], tmp_path).to_dict(**ASKED) == fits[1].to_dict(**ASKED)


def test_a_group_that_lacks_a_response(tmp_path):
    table = PAIR | {"run": np.where(X > 3.5, "late", "early")}
    fits = symfit.fit_many(TWO, table, by="run", shared="c", sigma="err")
    assert reloaded(fits, tmp_path).to_dict(**OF_TWO) == fits.to_dict(**OF_TWO)


def test_a_cube_comes_back_as_maps(tmp_path):
    fits = symfit.fit_many(DECAY, x=X, y=(Y + NOISE) * [[[1]], [[2]]], sigma=TABLE["err"])
    loaded = reloaded(fits, tmp_path)
    assert_array_equal(loaded.params["k"], fits.params["k"], strict=True)
    assert loaded[1, 2].predict_intervals(2.0) == fits[1, 2].predict_intervals(2.0)


def test_another_order_of_keys_and_terms_changes_nothing(tmp_path):
    """As another program, or another release, may write them."""
    result = symfit.fit(CUBIC, x=1.7e9 + 900 * X, y=Y)
    result.save(path := tmp_path / "fit.json")
    record = json.loads(path.read_text()) | {"later": [1]}
    centred = record["estimate"]["centred"]
    for terms in (
        record["saved"]["basis"]["terms"],
        centred["coefficients"],
        *centred["covariance_root"],
    ):
        terms.reverse()
    path.write_text(json.dumps(record, sort_keys=True), "utf-16")
    assert symfit.load(path).predict_intervals(1.7e9) == result.predict_intervals(1.7e9)


def test_a_centred_form_that_this_release_lacks_is_done_without(tmp_path):
    result = symfit.fit(CUBIC, x=X, y=Y)
    result.save(path := tmp_path / "fit.json")
    record = json.loads(path.read_text())
    record["saved"]["basis"]["features"] = ["2*x"]
    path.write_text(json.dumps(record))
    loaded = symfit.load(path)
    assert_allclose(loaded.predict_intervals(2).prediction, result.predict_intervals(2).prediction)
    assert loaded.invert(1.5)[0].x == pytest.approx(result.invert(1.5)[0].x)


def test_what_needs_the_rows_is_refused_by_name(tmp_path):
    one, many = symfit.fit(DECAY, x=X, y=Y), symfit.fit_many(DECAY, x=X, y=Y + NOISE)
    for loaded in (reloaded(one, tmp_path), reloaded(many, tmp_path)):
        for name in ("plot", "profile", "fitted", "residuals"):
            with pytest.raises(symfit.SymfitError, match=f"^{name}.* needs the rows"):
                getattr(loaded, name)()
    with pytest.raises(symfit.SymfitError, match=r"ends in \.json"):
        one.save(tmp_path / "fit.csv")
