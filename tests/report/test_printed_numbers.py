"""Whatever its error, a printed number reads back as itself."""

import re

import numpy as np
import pytest

import symfit
from symfit.report.words.numbers import interval, lopsided_interval, near_one, rounded, with_error


def pairs():
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], 3000) * 10 ** rng.uniform(-30, 30, 3000)
    drawn = zip(values, abs(values) * 10 ** rng.uniform(-16, 16, 3000))
    return [*drawn, (1.79e308, 1e308), (1e-300, 1e300), (9.96e22, 1e25), (0.0, 1e25)]


def test_a_value_keeps_two_digits_and_those_that_its_error_allows():
    for value, error in pairs():
        allowed = max(0.051 * min(abs(value), error), 1e-11 * abs(value))
        if abs(value) < 1e308:
            assert abs(float(rounded(value, error)) - value) <= allowed
    assert rounded(1.79e308, 1e308) == "1.8e+308"


def test_a_cell_of_a_group_table():
    for value, error in pairs()[:3000]:
        cell = re.fullmatch(r"\(?(\S+) ± ([^)]+)(?:\)(e.*))?", with_error(value, error))
        unit = float(f"1{cell[3] or ''}")
        assert float(cell[1]) * unit == pytest.approx(value, rel=0.051, abs=0)
        assert float(cell[2]) * unit == pytest.approx(error, rel=0.051, abs=0)


def test_intervals_and_figures_near_one():
    assert interval(0.0031, 5200.0) == "0.0031 to 5200"
    assert lopsided_interval(100.62, np.inf, 103.1, 4e5) == "100.6 to inf"
    assert near_one(0.9999973) == "0.9999973"


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
def test_a_value_far_below_its_error_in_every_report():
    x = np.arange(-3.0, 4)
    y = 1e25 * (x**2 + 0.0013 * x)
    fit, fits = symfit.fit("m*x+b", x=x, y=y), symfit.fit_many("m*x+b", x=x, y=[y, y])
    for shown in (fit.report(profile=True), fit._repr_html_(), str(fits), fits._repr_html_()):
        assert re.search(r"1\.3e\+22|\(1\.3 ± \d+\)e\+22", shown)
