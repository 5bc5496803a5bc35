"""Many curves at once: each must come out as it would alone."""

import numpy as np
import pytest
from fit_helpers import CUBIC, DECAY, GAUSSIAN, LINE, assert_same_fit, decay, gaussian
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, least_squares

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
X = np.linspace(0, 5, 30)


def decays(count, x=X):
    rng = np.random.default_rng(6)
    truth = rng.uniform([2, 0.5, 0.5], [8, 2, 2], (count, 3))
    return rng.normal(decay(x, *truth.T[:, :, None]), 0.05), truth


@pytest.mark.parametrize("count", [6, 150])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DECAY, {}),
        (DECAY, {"start": {"a": 5, "k": 1, "c": 1}}),
        (DECAY, {"start": {"k": 1}}),
        (DECAY, {"bounds": {"k": (0, 1.2), "c": (1, None)}}),
        (DECAY, {"fix": {"c": 1.2}}),
        (DECAY, {"fix": {"k": 1.2}}),
        (DECAY, {"sigma": 0.05 + 0.01 * X}),
        (DECAY, {"weights": np.arange(30.0)}),
        (DECAY, {"robust": "huber"}),
        (DECAY, {"robust": "soft_l1", "robust_scale": 0.05}),
        (CUBIC, {}),
        (CUBIC, {"weights": 1 + X, "fix": {"b": 6}, "bounds": {"m1": (-0.1, None)}}),
        (CUBIC, {"robust": "huber"}),
    ],
)
def test_each_curve_is_fitted_as_if_alone(model, options, count):
    curves, _ = decays(count)
    fits = symfit.fit_many(model, x=X, y=curves, **options)
    for i in range(0, count, count // 6):
        alone = symfit.fit(model, x=X, y=curves[i], **options)
        assert_same_fit(fits[i], alone)
        assert [values[i] for values in fits.params.values()] == list(fits[i].params.values())
        bands = [fit.predict_intervals(2.5).prediction for fit in (fits[i], alone)]
        assert_allclose(*bands, rtol=1e-6)


def test_own_x_own_sigmas_own_starts_and_gaps():
    rng = np.random.default_rng(7)
    x, sigma = rng.uniform(0, 5, (8, 30)), rng.uniform(0.04, 0.06, (8, 30))
    curves, truth = decays(8, x)
    curves[0, :5] = x[1, 3] = sigma[2, 9] = np.nan
    given = [array.copy() for array in (x, curves, sigma)]
    fits = symfit.fit_many(DECAY, x=x, y=curves, sigma=sigma, start=dict(zip("akc", truth.T)))
    assert fits.dropped.tolist() == [5, 1, 1, 0, 0, 0, 0, 0]
    np.testing.assert_equal([x, curves, sigma], given)
    for i, fit in enumerate(fits):
        keep = np.isfinite(x[i] + curves[i] + sigma[i])
        values, covariance = curve_fit(
            decay, x[i, keep], curves[i, keep], truth[i], sigma[i, keep], absolute_sigma=True
        )
        assert_allclose(list(fit.params.values()), values, rtol=1e-5)
        assert_allclose(fit.covariance, covariance, rtol=1e-3)


@pytest.mark.parametrize("count", [10, 200])
@pytest.mark.parametrize(
    ("model", "start"), [(DECAY, None), (DECAY, {"a": 5, "k": 1, "c": 1}), (CUBIC, None)]
)
def test_bad_curves_do_not_stop_the_rest(model, start, count):
    curves, _ = decays(count)
    curves[0], curves[1, 2:], curves[2, 4], curves[3], curves[-1] = (
        np.nan,
        np.nan,
        np.inf,
        0,
        np.nan,
    )
    fits = symfit.fit_many(model, x=X, y=curves, start=start)
    assert set(fits.status[[0, 1, 2, -1]]) == {"failed"}
    assert fits.status[3] == ("undetermined" if model == DECAY else "converged")
    assert set(fits.status[4:-1]) == {"converged"}
    assert np.isnan(fits.sse[:3]).all() and f"4 of {count} curves ended as failed" in str(
        fits.warnings
    )
    assert "fewer usable rows (2)" in fits[1].warnings[0] and "not finite" in fits[2].warnings[0]
    assert_same_fit(fits[4], symfit.fit(model, x=X, y=curves[4]))
    record = fits.to_dict(predict=[1.0], invert=[3.0], profile=count < 50)["groups"][0]
    assert set(record["params"].values()) == {None} and record["predictions"][0]["value"] is None
    assert "failed" in str(fits) and "failed" in fits._repr_html_()


def test_hundreds_of_varied_peaks_need_no_start():
    rng, x = np.random.default_rng(8), np.linspace(0, 10, 64)
    truth = rng.uniform([1, 1, 0.15, -1], [10, 9, 1.5, 1], (400, 4))
    truth[::3, 0] *= -1
    curves = rng.normal(gaussian(x, *truth.T[:, :, None]), 0.1)
    fits = symfit.fit_many(GAUSSIAN, x=x, y=curves)
    best = [
        2 * least_squares(lambda p, y=y: gaussian(x, *p) - y, start, method="lm").cost
        for y, start in zip(curves, truth)
    ]
    assert (fits.sse <= np.multiply(best, 1 + 1e-6)).all()
    assert (fits.status == "converged").all() and (fits.params["s"] > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": X}, "one curve a row"),
        ({"x": X[1:]}, "shape"),
        ({"y": [[1, 2, 3], [1, 2]]}, "one length"),
        ({"start": {"k": [1, 2]}}, "each of the 4 curves"),
        ({"start": {"k": ["a"] * 4}}, "one number for each curve"),
        ({"shared": ["q"]}, "shared= names 'q'"),
    ],
)
def test_bad_arrays_are_refused(options, message):
    with pytest.raises(symfit.SymfitError, match=message):
        symfit.fit_many(DECAY, **{"x": X, "y": decays(4)[0]} | options)


def test_groups_keep_their_labels_and_count_their_gaps(command, tmp_path):
    rows = ["007,1,2", "7,1,1", "007,2,4.1", "7,3,3", ",5,5", "7,2,2.2", "007,3,6", "7,4,", "z,1,9"]
    (path := tmp_path / "t.csv").write_text("\n".join(["well,x,y", *rows]))
    ran = command(LINE, path, "--by", "well", "--json")
    groups = [(g["group"], g["n"], g["dropped"], g["status"]) for g in ran.record["groups"]]
    assert groups == [("007", 3, 0, "converged"), ("7", 3, 1, "converged"), ("z", 1, 0, "failed")]
    assert ran.record["groups"][0]["params"]["m"] == pytest.approx(2)
    assert (ran.status, ran.record["dropped"]) == (1, 2)
    report = command(LINE, path, "--by", "well").out
    assert report.count("Dropped") == 1 and "Dropped 2 rows" in report


def test_a_note_is_not_mistaken_for_the_count_of_gaps(command, tmp_path, monkeypatch):
    (tmp_path / "Dropped.csv").write_text("A title\ng,x,y\na,1,1\na,2,2\na,3,4\n")
    monkeypatch.chdir(tmp_path)
    assert "skipped line 1" in command(LINE, "Dropped.csv", "--by", "g").out


@pytest.mark.parametrize("bounds", [None, {"a": (0, 2.5)}])
def test_curves_that_the_formula_misses_slightly(bounds):
    """A step is nearly a peak at one end, or a dip at the other. The start suits only the peak."""
    rng, x = np.random.default_rng(3), np.linspace(0, 10, 40)
    middles, widths = rng.uniform([3, 0.6], [7, 2], (12, 2)).T[..., None]
    steps = 3 / (1 + np.exp((middles - x) / widths))
    curves = rng.normal(np.vstack([steps, 3 / (1 + ((x - middles) / widths) ** 2)]), 0.003)
    options = {"start": {"a": 2, "m": 6, "s": 2, "c": 0}, "bounds": bounds}
    fits = symfit.fit_many(GAUSSIAN, x=x, y=curves, **options)
    assert_allclose(fits.sse, [symfit.fit(GAUSSIAN, x=x, y=y, **options).sse for y in curves], 1e-6)


def test_a_curve_whose_squares_underflow_fails():
    curves, _ = decays(3)
    fits = symfit.fit_many(LINE, x=X, y=curves * [[1], [1e-170], [0]])
    assert fits.status.tolist() == ["converged", "failed", "converged"]
    assert "underflow" in fits[1].warnings[0]


def test_a_few_curves_are_copied():
    curves, _ = decays(3)
    x, given = X.copy(), curves.copy()
    fits = symfit.fit_many(LINE, x=x, y=given)
    x[:], given[:] = 0, 0
    assert_allclose(fits.fitted + fits.residuals, curves)
    assert_allclose(fits[2].fitted, np.polyval(np.polyfit(X, curves[2], 1), X))
