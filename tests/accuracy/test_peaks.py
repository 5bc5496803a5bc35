"""`peaks(…)` with no start values, and what the shapes imply, on every path."""

import json

import numpy as np
import pytest
from module_helpers import emitted
from numpy.testing import assert_allclose
from peer_helpers import assert_as_peer, fit_by_scipy
from scipy.optimize import brentq, least_squares

import symfit
from benchmarks.spectra import KINDS, SHAPES, peak, spectrum

THREE, VOIGT = "peaks(gaussian, x, 3) + poly(x, 1)", "peaks(voigt, x, 1) + poly(x, 1)"
X = np.linspace(0, 100, 300)
TRUTH = [(40, 20, 6), (25, 50, 4), (60, 75, 9)]
pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")


def three(seed=0, sign=1, peaks=TRUTH, x=X):
    noise = np.random.default_rng(seed).normal(0, 0.05, len(x))
    return 2 + 0.01 * x + sign * sum(peak("gaussian", x, *each) for each in peaks) + noise


def column(result, name):
    return [value for key, value in result.params.items() if key.rstrip("0123456789") == name]


def by_scipy(shape, x, y, start, lower=-np.inf, upper=np.inf):
    """The least error near a start: the peaks' parameters, and then a line's."""
    size = len(SHAPES[shape])

    def misses(p):
        peaks = sum(peak(shape, x, *own) for own in p[:-2].reshape(-1, size))
        return peaks + p[-2] + p[-1] * x - y

    tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-14)
    return 2 * least_squares(misses, start, bounds=(lower, upper), x_scale="jac", **tight).cost


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize("shape", SHAPES)
def test_generated_spectra(shape, kind):
    model, x, y, truth = spectrum(np.random.default_rng(5), shape, 3, kind)
    result = symfit.fit(model, x=x, y=y)
    assert result.status == "converged"
    assert result.sse <= symfit.fit(model, x=x, y=y, start=truth).sse * (1 + 1e-6)
    for name in ("centre1", "centre2", "centre3"):
        assert abs(result.params[name] - truth[name]) < 5 * result.stderr[name]


@pytest.mark.parametrize("shape", SHAPES)
def test_values_and_errors_are_scipys(shape):
    other = {"voigt": (3,), "pseudo_voigt": (0.4,)}.get(shape, ())
    truth = [value for each in TRUTH for value in each + other] + [2, 0.01]

    def curve(p):
        return sum(peak(shape, X, *own) for own in np.reshape(p[:-2], (3, -1))) + p[-2] + p[-1] * X

    y = np.random.default_rng(0).normal(curve(truth), 0.05)
    fit = symfit.fit(THREE.replace("gaussian", shape), x=X, y=y)
    assert_as_peer(fit, *fit_by_scipy(lambda p: curve(p) - y, truth))


@pytest.mark.parametrize("h", [1.4, -1.4])
def test_a_hill_curve_is_scipys(h):
    def curve(bottom, top, ec50, h):
        return bottom + (top - bottom) / (1 + (ec50 / dose) ** h)

    dose = np.logspace(-2, 2, 9).repeat(2)
    y = np.random.default_rng(0).normal(curve(10, 90, 2, h), 1)
    fit = symfit.fit("hill(x, a, b, k, h)", x=dose, y=y)
    assert_as_peer(fit, *fit_by_scipy(lambda p: curve(*p) - y, [10, 90, 2, h]))


def test_many_peaks():
    model, x, y, truth = spectrum(np.random.default_rng(1), "lorentzian", 12, "shoulders", 3000)
    best = by_scipy("lorentzian", x, y, np.roll(list(truth.values()), -2))
    assert symfit.fit(model, x=x, y=y).sse <= best * (1 + 1e-6)


def test_narrow_peaks_among_many_rows():
    x, peaks = np.linspace(0, 100, 200_000), [(0.1, 20, 0.03), (25, 50, 4), (0.05, 75, 0.02)]
    result = symfit.fit(THREE, x=x, y=three(peaks=peaks, x=x))
    assert_allclose(column(result, "centre"), [20, 50, 75], atol=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"start": {"centre2": 50}},
        {"start": {"centre1": 75, "centre2": 20, "centre3": 50}},
        {"start": {"area1": 60, "centre1": 75, "fwhm1": 9, "area2": 25, "centre2": 50}},
        {"start": dict(zip(symfit.Model(THREE).parameters, [*np.ravel(TRUTH[::-1]), 2, 0]))},
        {"fix": {"centre2": 50}},
        {"fix": {"fwhm1": 6, "area3": 60}},
        {"fix": {"fwhm1": 9}},
        {"bounds": {"centre2": (45, 55), "area1": (30, None)}},
        {"bounds": {"fwhm2": (8, 10)}},
        {"sigma": np.linspace(0.03, 0.08, 300)},
        {"robust": "huber"},
    ],
    ids=str,
)
def test_peaks_are_numbered_by_rising_centre(options):
    result = symfit.fit(THREE, x=X, y=three(), **options)
    assert result.status == "converged"
    assert_allclose(column(result, "centre"), [20, 50, 75], atol=0.3)
    assert options.get("fix", {}).items() <= result.params.items()
    fits = symfit.fit_many(THREE, x=X, y=[three(seed) for seed in range(8)], **options)
    assert_allclose(fits.params["centre2"], 50, atol=0.3)
    assert_allclose(fits.sse[0], result.sse, rtol=1e-5)


def test_limits_on_the_centres_can_number_them_otherwise():
    result = symfit.fit(THREE, x=X, y=three(), bounds={"centre1": (70, 80)})
    assert_allclose(column(result, "centre"), [75, 20, 50], atol=0.1)


def test_spikes_do_not_pass_for_peaks_under_a_robust_loss():
    y = three()
    y[[30, 110, 111, 270]] += 40
    result = symfit.fit(THREE, x=X, y=y, robust="soft_l1")
    assert_allclose(column(result, "centre"), [20, 50, 75], atol=0.1)


def test_areas_have_one_sign():
    y = three(peaks=[(40, 20, 6), (-8, 50, 4), (60, 75, 9)])
    start = dict(zip(symfit.Model(THREE).parameters, [40, 20, 6, -8, 50, 4, 60, 75, 9, 2, 0]))
    for result in (symfit.fit(THREE, x=X, y=y), symfit.fit(THREE, x=X, y=y, start=start)):
        assert min(column(result, "area")) >= 0
    written = "+".join(f"gaussian(x, area{i}, centre{i}, fwhm{i})" for i in (1, 2, 3))
    free = symfit.fit(written + " + poly(x, 1)", x=X, y=y)
    assert_allclose(column(free, "area"), [40, -8, 60], atol=0.5)


def test_each_curve_of_a_batch_has_its_own_sign():
    signs = np.resize([1, -1, 1], 40)
    curves = [three(seed, sign) for seed, sign in enumerate(signs)]
    fits = symfit.fit_many(THREE, x=X, y=curves)
    assert_allclose(fits.sse, [symfit.fit(THREE, x=X, y=y).sse for y in curves], rtol=1e-7)
    assert_allclose(fits.params["area2"], 25 * signs, atol=0.5)
    assert emitted(fits[1]).BOUNDS["area2"] == (-np.inf, 0)


@pytest.mark.parametrize(
    "shared", ["centre1,centre2,centre3,fwhm1,fwhm2,fwhm3", "fwhm1,fwhm3", "area1,centre2", "c1"]
)
def test_shared_peaks(shared):
    curves = [three(seed, -1, [TRUTH[0], (seed * 5, 50, 4), TRUTH[2]]) for seed in range(1, 6)]
    fits = symfit.fit_many(THREE, x=X, y=curves, shared=shared)
    assert set(fits.status) == {"converged"}
    assert_allclose(fits.params["area2"], -5 * np.arange(1, 6), atol=0.4)
    assert_allclose(fits.params["centre3"], 75, atol=0.1)


def test_a_peak_that_one_group_lacks_has_no_negative_area():
    curves = [
        three(seed, 1, [TRUTH[0], (area, 50, 4), TRUTH[2]]) for seed, area in enumerate([25, -1, 9])
    ]
    fits = symfit.fit_many(THREE, x=X, y=curves, shared="centre2,fwhm2")
    assert fits.params["area2"][1] == 0
    assert fits[1].at_bounds == {"area2": "lower"}


@pytest.mark.parametrize(
    ("model", "curve"),
    [
        ("peaks(gaussian, x, 3) + a*exp(-k*x)", lambda peaks: peaks + 9 * np.exp(-X / 30)),
        ("a*exp(-peaks(gaussian, x, 3))", lambda peaks: 900 * np.exp(-peaks / 5)),
        ("poly(x, 1) - peaks(gaussian, x, 3)", lambda peaks: 3 - peaks),
    ],
)
def test_peaks_anywhere_in_a_formula(model, curve):
    y = curve(sum(peak("gaussian", X, *each) for each in TRUTH))
    result = symfit.fit(model, x=X, y=np.random.default_rng(0).normal(y, 0.05))
    assert_allclose(column(result, "centre"), [20, 50, 75], atol=0.1)
    assert min(column(result, "area")) > 0


@pytest.mark.parametrize(("degree", "origin"), [(1, 1.7e9), (2, 1e6), (3, 1e4)])
def test_a_baseline_far_from_zero(degree, origin):
    model = f"peaks(gaussian, x, 3) + poly(x, {degree})"
    near, far = (symfit.fit(model, x=X + shift, y=three()) for shift in (0, origin))
    assert far.status == "converged"
    assert_allclose(far.sse, near.sse, rtol=1e-5)
    assert_allclose(far.stderr["area2"], near.stderr["area2"], rtol=1e-3)


def test_a_baseline_too_far_from_zero_names_the_remedy():
    result = symfit.fit("peaks(gaussian, x, 3) + poly(x, 3)", x=X + 1e6, y=three())
    assert result.status == "undetermined"
    assert "poly(x - 1e6, 3)" in result.warnings[1]


def test_poly_is_the_polynomial_written_out():
    short, long = (
        symfit.fit(model, x=X + 1e6, y=three())
        for model in ("poly(x, 4)", "c0 + c1*x + c2*x**2 + c3*x**3 + c4*x**4")
    )
    assert short.params == long.params
    assert_allclose(short.predict(X + 1e6), np.polyval(np.polyfit(X, three(), 4), X), rtol=1e-9)


@pytest.mark.parametrize("widths", [(0, 8), (8, 0), (2, 8)])
def test_a_voigt_width_rests_at_zero_only_if_that_is_best(widths):
    curves = np.random.default_rng(1).normal(peak("voigt", X, 50, 48, *widths), 0.03, (6, 300))
    lower = [-np.inf, -np.inf, 0, 0, -np.inf, -np.inf]
    best = np.array([by_scipy("voigt", X, y, [50, 48, 4, 4, 0, 0], lower) for y in curves])
    names, at_bounds = symfit.Model(VOIGT).parameters, set()
    starts = [dict(zip(names, [45, 47, *each, 0, 0])) for each in ((0, 8), (8, 0), (4, 4))]
    for start in (None, *starts):
        fits = symfit.fit_many(VOIGT, x=X, y=curves, start=start)
        alone = [symfit.fit(VOIGT, x=X, y=y, start=start) for y in curves]
        assert {*fits.status, *(result.status for result in alone)} == {"converged"}
        assert (np.array([fits.sse, [result.sse for result in alone]]) < best * (1 + 1e-8)).all()
        at_bounds |= {name for result in alone for name in result.at_bounds}
    assert at_bounds >= {name for name, width in zip(names[2:], widths) if not width}
    module = emitted(alone[0])
    for y, least in zip(curves, best):
        p = module.fit(X, y, starts[0])
        assert ((module.predict(X, p) - y) ** 2).sum() < least * (1 + 1e-8)
        assert min(p[2:4]) >= 0


@pytest.mark.parametrize("widths", [(0, 8), (8, 0)])
def test_a_voigt_line_at_a_limit_exactly_and_shared(widths):
    exact = symfit.fit(VOIGT, x=X, y=peak("voigt", X, 50, 48, *widths))
    assert exact.status == "converged"
    assert_allclose([exact.params["fwhm_g1"], exact.params["fwhm_l1"]], widths, atol=1e-5)
    # Sharper than any Voigt line, or flatter: the one width would be negative.
    y = peak("pseudo_voigt", X, 50, 48, 8, -0.1 if widths[0] else 1.1)
    curves = np.random.default_rng(1).normal(y, 0.03, (4, 300))
    fits = symfit.fit_many(VOIGT, x=X, y=curves, shared="fwhm_g1,fwhm_l1")
    assert set(fits.status) == {"converged"}
    assert fits[0].at_bounds == {"fwhm_l1" if widths[0] else "fwhm_g1": "lower"}


def test_eta_is_a_share_and_the_bounds_combine():
    model, y = "pseudo_voigt(x, a, c, w, eta)", peak("pseudo_voigt", X, 50, 48, 8, 1.3)
    assert symfit.fit(model, x=X, y=y).at_bounds == {"eta": "upper"}
    assert symfit.fit(model, x=X, y=y, bounds={"eta": (0.5, 7)}).params["eta"] == 1
    assert symfit.fit(model, x=X, y=y, bounds={"eta": (None, 0.5)}).params["eta"] == 0.5
    assert {"w": (0, np.inf), "eta": (0, 1)} == symfit.Model(model).module.BOUNDS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fix": {"fwhm2": -1}}, "fwhm2 is a width"),
        ({"bounds": {"fwhm2": (-5, -1)}}, "fwhm2 is a width"),
        ({"fix": {"area1": 1, "area2": -1}}, "one sign"),
    ],
)
def test_limits_that_contradict_the_shape(options, words):
    with pytest.raises(symfit.SymfitError, match=words):
        symfit.fit(THREE, x=X, y=three(), **options)


@pytest.mark.parametrize("h", [1.4, -1.4])
@pytest.mark.parametrize("start", [None, {"h": 1}, {"a": 90, "b": 10, "k": 2, "h": 1}])
def test_hill_has_its_bottom_below_its_top_and_takes_a_dose_of_zero(h, start):
    model, dose = "hill(x, a, b, k, h)", np.repeat([0, *np.logspace(-2, 2, 9)], 2)
    with np.errstate(divide="ignore"):
        curves = np.random.default_rng(0).normal(10 + 80 / (1 + (2 / dose) ** h), 1, (6, 20))
    results = [symfit.fit(model, x=dose, y=curves[0], start=start)]
    for shared in ((), "h", "a,b", "b", "a,b,h"):
        results += list(symfit.fit_many(model, x=dose, y=curves, start=start, shared=shared))
    for result in results:
        assert result.status == "converged"
        assert_allclose(list(result.params.values()), [10, 90, 2, h], rtol=0.2)


@pytest.mark.parametrize("shape", SHAPES)
def test_heights_widths_and_shares_with_their_errors(shape):
    model, x, y, _ = spectrum(np.random.default_rng(2), shape, 3, "shoulders", noise=0.005)
    result = symfit.fit(model, x=x, y=y)

    def figures(p):
        own = p[:-2].reshape(3, -1)
        area, _, *rest = own[1]
        height = peak(shape, 0, area, 0, *rest)
        half = brentq(
            lambda u: peak(shape, u, area, 0, *rest) - height / 2, 0, np.ptp(x), xtol=1e-15
        )
        return np.array([height, 2 * half, area / own[:, 0].sum()])

    p, errors = (np.array(list(each.values())) for each in (result.params, result.stderr))
    slopes = np.array([figures(p + d) - figures(p - d) for d in np.diag(1e-3 * errors)]).T
    slopes /= 2e-3 * errors
    found = result.peaks[1].height, result.peaks[1].fwhm, result.peaks[1].share
    assert_allclose([each.value for each in found], figures(p), rtol=1e-11)
    expected = np.sqrt(np.diag(slopes @ result.covariance @ slopes.T))
    assert_allclose([each.stderr for each in found], expected, rtol=1e-4)


def test_the_report_record_and_plot_of_peaks_written_out():
    model = "main = gaussian(x, a, c, w); y = main + gaussian(x, a/2, c + 30, w) + b"
    y = three(peaks=[(40, 20, 6), (20, 50, 6)]) - 0.01 * X
    result = symfit.fit(model, x=X, y=y)
    first, second = json.loads(json.dumps(result.to_dict()))["peaks"]
    assert second["share"]["value"] == pytest.approx(1 / 3)
    assert second["height"]["stderr"] == pytest.approx(first["height"]["stderr"] / 2)
    assert "FWHM" in result.report()
    lines = {line.get_label(): line.get_data() for line in result.plot().axes[0].lines}
    places, drawn = lines["peaks"]
    a, c, w, b = result.params.values()
    is_drawn = np.isfinite(drawn)
    assert_allclose(drawn[is_drawn], b + peak("gaussian", places[is_drawn], a, c, w))
    assert_allclose(lines["baseline"][1], b)


def test_counts_that_the_curve_misses_are_no_rounding():
    counts = np.random.default_rng(0).poisson(
        sum(peak("gaussian", X, 400, c, 6) for c in (20, 50, 75))
    )
    start = {"a": 400, "c": 20, "w": 6}
    result = symfit.fit("gaussian(x, a, c, w)", x=X, y=counts, noise="poisson", start=start)
    assert result.status == "converged"
    assert result.predict(X).sum() == pytest.approx(counts.sum())
    assert len(symfit.fit("peaks(gaussian, x, auto)", x=X, y=counts, noise="poisson").peaks) == 3


def test_a_hill_turned_over_is_not_offered_as_an_equal_fit():
    x = np.geomspace(0.01, 100, 12)
    fit = symfit.fit("hill(x, lo, hi, ec50, h)", x=x, y=1 + 9 / (1 + x**1.3) + 0.01 * np.cos(7 * x))
    assert fit.params["h"] < 0 and fit.equivalent == []
