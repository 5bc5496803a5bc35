"""What the pictures show, in Matplotlib and in the terminal."""

import os
import pickle
import subprocess
import sys
import warnings

import matplotlib
import numpy as np
import pytest
from matplotlib import dates

import symfit
from symfit.report import plot
from symfit.report.drawing import canvas
from symfit.report.findings import Findings
from symfit.report.scenes import cloud
from symfit.report.scenes.multiples import batch_of
from symfit.report.scenes.panels import Subject
from symfit.report.scenes.scene import scene_of
from symfit.report.sketch import sketch_many, sketch_rivals
from symfit.report.words.layout import width

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning", "error::RuntimeWarning")

X = np.linspace(1, 10, 19)
NOISE = np.random.default_rng(0).normal(size=19)
Y = 2 * X + 5 + NOISE


def line(axes, label):
    """The x and y of the line with this label, without its gaps."""
    (found,) = (each for each in axes.lines if each.get_label() == label)
    vertices = found.get_xydata()
    return vertices[np.isfinite(vertices).all(axis=1)].T


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.fixture(scope="module")
def fit():
    return symfit.fit("m*x+b", {"Time (s)": X, "Height": Y})


@pytest.fixture(scope="module")
def fits():
    curves = np.array([Y, np.where(X == 1, Y, np.nan), Y * np.nan, Y + 1, Y + 2])
    return symfit.fit_many("m*x+b", x=X, y=curves)


def test_data_curve_bands_and_residuals(fit):
    main, below = fit.plot(level=0.9).axes
    coefficients = np.polyfit(X, Y, 1)
    assert (below.get_xlabel(), main.get_ylabel()) == ("Time (s)", "Height")
    assert (main.get_xscale(), main.get_yscale()) == ("linear", "linear")
    np.testing.assert_array_equal(line(main, "data"), [X, Y])
    x, y = line(main, "fit")
    np.testing.assert_allclose(y, np.polyval(coefficients, x))
    np.testing.assert_allclose(line(below, "_residuals")[1], Y - np.polyval(coefficients, X))
    bands = {band.get_label(): band.get_paths()[0].vertices for band in main.collections}
    expected = fit.predict_intervals(10, level=0.9)
    assert bands["90% confidence"][:, 1].max() == pytest.approx(expected.confidence.high)
    assert bands["90% prediction"][:, 1].max() == pytest.approx(expected.prediction.high)


def test_predictions_extend_the_curve_and_inversions_are_marked(fit):
    main = plot.plot_fit(fit, fit.findings(predict=[5, 14], invert=[15])).axes[0]
    assert line(main, "fit")[0, -1] == 10
    assert line(main, "extrapolation")[0, [0, -1]].tolist() == [10, 14]
    assert line(main, "predicted").ravel() == pytest.approx([5, fit.predict(5)])
    assert line(main, "predicted beyond the data").ravel() == pytest.approx([14, fit.predict(14)])
    assert fit.predict(line(main, "inverse prediction")[0]) == pytest.approx([15])


def test_error_bars_on_a_date_axis():
    days, sigma = np.datetime64("2024-01-01") + np.arange(19), X / 5
    main, below = symfit.fit("m*x+b", x=days, y=Y, sigma=sigma).plot().axes
    bars = np.array(main.containers[0].lines[2][0].get_segments())
    np.testing.assert_allclose(bars[:, 0, 0], dates.date2num(days))
    np.testing.assert_allclose(bars[:, :, 1].T, [Y - sigma, Y + sigma])
    assert isinstance(below.xaxis.get_major_formatter(), dates.ConciseDateFormatter)
    assert below.get_ylabel() == "residual / σ"


def test_a_transformed_response_is_on_its_fitted_scale():
    main = symfit.fit("log(y) = m*x+b", x=X, y=np.exp(Y)).plot().axes[0]
    assert main.get_ylabel() == "log(y)"
    np.testing.assert_allclose(line(main, "data")[1], Y)


def test_a_constant_is_drawn_against_the_row_number():
    main, below = symfit.fit("b", {"y": Y}).plot().axes
    assert below.get_xlabel() == "row number"
    np.testing.assert_allclose(line(main, "fit")[1], Y.mean())


def test_several_variables_give_observed_against_fitted():
    fit = symfit.fit("a*x1+b*x2", {"x1": X, "x2": NOISE, "y": Y})
    main, below = fit.plot().axes
    assert below.get_xlabel() == "fitted y"
    np.testing.assert_allclose(line(main, "data"), [fit.predict(X, NOISE), Y])


@pytest.mark.parametrize(
    ("x", "offset", "scales"),
    [
        (np.geomspace(0.01, 1000, 19), 0, ("log", "log")),
        (np.append(0, np.geomspace(0.01, 1000, 18)), -1, ("symlog", "linear")),
        (np.linspace(1, 5000, 19), 0, ("linear", "linear")),
    ],
)
def test_decades_get_log_axes(x, offset, scales):
    main = symfit.fit("m*x+b", x=x, y=3 * x + offset).plot().axes[0]
    assert (main.get_xscale(), main.get_yscale()) == scales
    assert main.get_xlim()[0] < x[0]


def test_a_pole_neither_sets_the_limits_nor_is_crossed():
    y = 3 / (X - 4.2) + 0.1 * NOISE
    scene = scene_of(symfit.fit("a/(x-c)", x=X, y=y, start={"a": 3, "c": 4.2}), Findings())
    assert scene.y.high - scene.y.low < 2 * np.ptp(y)
    value = scene.curve.bands.value
    assert not (value[:-1] * value[1:] < 0).any()


@pytest.mark.parametrize(
    ("formula", "start", "shape"),
    [
        ("a*sin(w*x)", {"a": 1, "w": 600}, lambda x: np.sin(600 * x)),
        ("exp(-((x-c)/s)**2)", {"c": 4, "s": 1e-4}, lambda x: np.exp(-(((x - 4) / 1e-4) ** 2))),
    ],
)
def test_fine_detail_is_resolved(formula, start, shape):
    x = np.append(np.linspace(0, 10, 501), 4 + np.linspace(-3e-4, 3e-4, 10))
    curve = scene_of(symfit.fit(formula, x=x, y=shape(x), start=start), Findings()).curve
    dense = np.linspace(0, 10, 1_000_001)
    assert abs(np.interp(dense, curve.x, curve.bands.value) - shape(dense)).max() < 0.05


def test_many_rows_are_all_counted_in_a_density(monkeypatch):
    x, noise = np.random.default_rng(1).normal(size=(2, 50_000))
    noise[12_345] = 40
    fit = symfit.fit("m*x+b", x=x, y=x + noise)
    chunks = [fit.rows.chunk.take(rows) for rows in (slice(9_000), slice(9_000, None))]
    monkeypatch.setattr(fit.rows, "map", lambda f: map(pickle.loads(pickle.dumps(f)), chunks))
    monkeypatch.setattr(cloud, "_SLICE", 7_000)
    for axes, values in zip(fit.plot().axes, (x + noise, x + noise - fit.predict(x))):
        corners, counts = axes.collections[0].get_coordinates(), axes.collections[0].get_array()
        expected = np.histogram2d(values, x, [corners[:, 0, 1], corners[0, :, 0]])[0]
        np.testing.assert_array_equal(counts.filled(0), expected)
        assert counts.sum() == 50_000


@pytest.mark.parametrize("rate", [None, 0.01])
def test_gradient_descent_shows_its_path(rate):
    fit = symfit.fit("m*x+b", x=X, y=Y, method="gd", learning_rate=rate)
    history, (main, _, losses, along_m, along_b) = fit.solution.history, fit.plot().axes
    np.testing.assert_array_equal(line(losses, "descent"), [history.steps, history.losses])
    assert (along_m.get_xlabel(), along_b.get_xlabel()) == ("m", "b")
    path = line(along_m, "descent")[0]
    np.testing.assert_array_equal(path, np.array(history.params)[: len(path), 0])
    slopes, errors = line(along_m, "error along one parameter")
    b = history.params[np.argmin(history.losses)][1]
    np.testing.assert_allclose(errors, ((Y - slopes[:, None] * X - b) ** 2).sum(axis=1))
    assert ("diverged" in main.get_title("left")) == bool(rate)
    assert ("diverged" in sketch_rivals([Subject(fit, Findings())], colour=False)) == bool(rate)


def test_small_multiples_are_capped_and_show_failures(fits, monkeypatch):
    monkeypatch.setattr(plot, "MOST_PANELS", 4)
    figure = fits.plot()
    titles = [axes.get_title() for axes in figure.axes]
    assert titles == ["curve 0", "curve 1: failed", "curve 2: failed", "curve 3"]
    assert "The first 4 of 5 curves" in figure.get_suptitle()
    assert line(figure.axes[1], "data").ravel().tolist() == [X[0], Y[0]]
    assert legend(figure) == ["data", "fit", "95% confidence", "95% prediction"]


def test_headers_stay_text_even_without_a_font(tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "_fallbacks", lambda missing: ())
    fit = symfit.fit("m*x+b", {"$\\bad{$ a\x1bb": X, "面积": Y})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        main, below = fit.plot(tmp_path / "fit.png").axes
    assert (below.get_xlabel(), main.get_ylabel()) == ("$\\bad{$ a\ufffdb", "面积")


def test_files_by_suffix(fit, tmp_path):
    settings = matplotlib.rcParams.copy()
    for name, start in {"a.png": b"\x89PNG", "b.SVG": b"<?xml", "c.pdf": b"%PDF"}.items():
        figure = fit.plot(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(symfit.SymfitError, match="ends in .png or .svg or .pdf"):
        fit.plot(tmp_path / "d.jpg")
    assert len(list(tmp_path.iterdir())) == 3
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert dict.items(matplotlib.rcParams) == dict.items(settings)


def test_the_terminal_needs_no_matplotlib_and_files_no_pyplot():
    script = (
        "import sys, symfit.report.sketch, symfit.report.tables.export\n"
        "assert 'matplotlib' not in sys.modules\n"
        "import symfit.report.plot\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_terminal_plot(fit):
    findings = fit.findings(predict=[14])
    picture = sketch_rivals([Subject(fit, findings)], colour=False)
    upper = picture.partition("residual")[0]
    assert upper.startswith("Height against Time (s)\n")
    assert (upper.count("•"), upper.count("◆")) == (19, 1)
    assert max(map(width, picture.split("\n"))) == 80
    assert "\x1b" not in picture
    assert "\x1b[" in sketch_rivals([Subject(fit, findings)], colour=True)


@pytest.mark.parametrize("columns", [40, 100])
def test_terminal_plots_fit_the_terminal(fit, fits, monkeypatch, columns):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setitem(os.environ, "COLUMNS", str(columns))
    many = sketch_many(batch_of([fits]), colour=False)
    assert "curve 1: failed" in many
    for picture in (many, sketch_rivals([Subject(fit, Findings())], colour=False)):
        assert max(map(width, picture.split("\n"))) == columns
