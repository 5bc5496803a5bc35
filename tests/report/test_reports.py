"""What a reader sees. UPDATE_GOLDEN=1 writes the golden reports again."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fit_helpers import DECAY, LINE, QUADRATIC, decay

import symfit
from symfit.formula.language.parse import parse
from symfit.report.formulas.latex import of_statements
from symfit.report.words.layout import width
from symfit.report.words.numbers import rounded

GOLDEN = Path(__file__).parents[1] / "golden"
CASES = {
    "line": [LINE, "--y", "y", "--predict", "2,9", "--invert", "3,99", "--latex"],
    "sigma": [DECAY, "--sigma", "s", "--profile", "--level", "0.9"],
    "bounded_robust": [DECAY, "--bounds", "c=1.5:", "--fix", "a=5", "--robust", "huber"],
    "comparison": [DECAY, "--vs", LINE, "--vs", QUADRATIC],
    "dates": ["y = m*day+b", "--predict", "2024-03-05,2024-04-01 12:30", "--invert", "3"],
    "groups": [DECAY, "--by", "g", "--predict", "2"],
    "shared": [DECAY, "--by", "g", "--shared", "k"],
    "undetermined": ["a*exp(-k*x)+c+d", "--start", "a=5,k=1,c=1,d=0"],
    "step_limit": [DECAY, "--start", "a=1,k=3,c=0", "--steps", "1"],
}
FAILING = {"groups", "shared", "undetermined", "step_limit"}


@pytest.fixture
def runs(tmp_path):
    x = np.arange(13) / 3
    y = np.round(decay(x, 5, 0.9, 1) + 0.1 * np.sin(np.arange(13) ** 2), 3)
    y[5] = np.nan
    days = pd.date_range("2024-03-01", periods=13)
    frame = pd.DataFrame({"x": x, "y": y, "s": 0.1, "g": [*"ab" * 6, "c"], "day": days})
    frame.to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path / "runs.csv"


def with_digits_that_all_processors_share(text):
    return re.sub(r"\d+\.\d{8,}", lambda number: f"{float(number[0]):.6g}…", text)


@pytest.mark.parametrize("name", CASES)
def test_golden_report(command, runs, name):
    ran = command(CASES[name][0], runs, *CASES[name][1:])
    assert ran.status == (name in FAILING)
    assert "\x1b" not in ran.out
    # A formula stays on one line, so that it can be pasted.
    assert all(width(line) <= 80 or line.startswith("  y = ") for line in ran.out.splitlines())
    text, path = (
        with_digits_that_all_processors_share(ran.out + ran.err),
        GOLDEN / f"report_{name}.txt",
    )
    if os.environ.get("UPDATE_GOLDEN") == "1":
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_is_refused(command, runs, monkeypatch, no_color):
    piped = command(LINE, runs).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    shown = command(LINE, runs).out
    assert ("\x1b[" in shown) == (not no_color) and re.sub(r"\x1b\[[\d;]*m", "", shown) == piped


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
def test_headers_and_labels_stay_text():
    header = "<script>$a$</script>\x1b[2J"
    data = {header: [1, 2, 3, 4], "y": [1, 2, 4, 4], "<i>": [header] * 3 + ["<b>"]}
    fit, fits = symfit.fit(LINE, data), symfit.fit_many(LINE, data, by="<i>")
    for result in (fit, fits):
        page = result._repr_html_()
        assert set(re.findall(r"<(\w+)", page)) <= {"div", "p", "table", "tr", "th", "td", "pre"}
        assert "&lt;script&gt;" in page and not re.search("<(p|table)>", page)
        assert "\x1b" not in str(result)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.08594, 0.179, "1.09"),
        (12345.6, 230, "12350"),
        (0.99996, 0.00996, "1.000"),
        (-0.0001, 0.5, "-0.00010"),
        (6.02214e23, 3.1e20, "6.0221e+23"),
        (1.2346e-9, 2e-11, "1.235e-09"),
    ],
)
def test_values_are_rounded_to_their_error(value, error, text):
    assert rounded(value, error) == text


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        ("y = Vm*x/(K+x)", r"y = \frac{\mathrm{Vm}\,x}{K + x}"),
        ("y = 2*10**x", r"y = 2 \cdot {10}^{x}"),
        ("y = a-(b-x)", r"y = a - \left(b - x\right)"),
        ("y = 1.5e-07*(x+1)**2", r"y = 1.5 \times 10^{-7}\,{\left(x + 1\right)}^{2}"),
        ("log(y) = alpha*sqrt(x)", r"\ln\left(y\right) = \alpha\,\sqrt{x}"),
    ],
)
def test_latex(formula, latex):
    assert of_statements([parse(formula).statements[0][:2]]) == latex
