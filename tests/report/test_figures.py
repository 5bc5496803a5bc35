"""Pictures for a paper: the options, overlays, replicates, levels, images, pages and own axes."""

import gc
import os
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import symfit
from symfit.report import plot
from symfit.report.drawing import sheets
from symfit.report.scenes import cloud, images, multiples

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning", "error::RuntimeWarning")

HILL = "response = low + (high-low)/(1 + (dose/ic50)**h)"
ENZYME = "v = Vmax*S/(Km*(1 + I/Ki) + S)"
PLANE = "z = a*x + b*y"
TWO = "A = a*t; B = b*t"
ARC = "re + 1j*im = R0 + R1/(1 + 2j*pi*f*R1*C1)"
DOSES = np.repeat([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10], 3)
X = np.linspace(1, 10, 19)


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def doses(names):
    tables = []
    for i, name in enumerate(names):
        response = 100 / (1 + DOSES / (0.05 * (i + 1))) + 3 * noise(len(DOSES), i)
        tables.append(pd.DataFrame({"drug": name, "dose": DOSES, "response": response}))
    return pd.concat(tables)


def grid(across, up):
    x, y = (each.ravel() for each in np.meshgrid(across, up))
    return pd.DataFrame({"x": x, "y": y, "z": 2 * x - 3 * y + noise(len(x))})


def arc(resistance=100):
    f = np.geomspace(0.1, 1e5, 25)
    z = 20 + resistance / (1 + 2j * np.pi * f * resistance * 1e-5)
    return pd.DataFrame({"f": f, "re": z.real + noise(25), "im": z.imag + noise(25, 1)})


def lines(axes, label):
    found = (each.get_xydata() for each in axes.lines if each.get_label() == label)
    return [vertices[np.isfinite(vertices).all(axis=1)].T for vertices in found]


def texts(legend):
    return [text.get_text() for text in legend.get_texts() if text.get_text()]


def bars(container):
    """x, the middle and the half length of each error bar."""
    ends = np.array(container.lines[2][0].get_segments())
    return ends[:, 0, 0], ends[..., 1].mean(axis=1), np.ptp(ends[..., 1], axis=1) / 2


@pytest.fixture(scope="module")
def straight():
    return symfit.fit("m*x+b", x=X, y=2 * X - 5 + 0.1 * noise(19))


@pytest.fixture(scope="module")
def drugs():
    return symfit.fit_many(HILL, doses(["_first", "$b^{$", "对照"]), by="drug")


@pytest.fixture(scope="module")
def two():
    return symfit.fit(TWO, {"t": X, "A": X + noise(19), "B": 3 * X + noise(19, 1)})


def test_scales_labels_and_title_are_as_asked(straight, tmp_path):
    long = "A label of very many words, which is wrapped and not cut short"
    figure = straight.plot(
        tmp_path / "a.pdf", xscale="log", xlabel="$\\bad{$ 面积", ylabel=long, title="5$ or 6$\x1b"
    )
    main, below = figure.axes
    assert (main.get_xscale(), below.get_xscale(), main.get_yscale()) == ("log", "log", "linear")
    assert (below.get_xlabel(), main.get_ylabel().replace("\n", " ")) == ("$\\bad{$ 面积", long)
    assert figure.get_suptitle() == "5$ or 6$\ufffd"
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    bare = straight.plot(title="")
    assert (bare.get_suptitle(), bare.axes[0].get_title("left")) == ("", "")


def test_a_log_axis_says_what_it_leaves_out(straight):
    main = straight.plot(yscale="log").axes[0]
    y = 2 * X - 5 + 0.1 * noise(19)
    assert main.get_yscale() == "log"
    assert 0 < main.get_ylim()[0] < y[y > 0].min()
    assert f"{(y <= 0).sum()} points ≤ 0 not shown" in main.get_title("left")
    with pytest.raises(symfit.SymfitError, match="yscale='log' would show nothing"):
        symfit.fit("m*x+b", x=X, y=-X).plot(yscale="log")


@pytest.mark.parametrize("scale", [None, "log"])
def test_a_dose_of_zero_stands_left_of_the_decades(drugs, scale):
    main, below = drugs[0].plot(xscale=scale).axes
    zero, *decades = main.transData.transform([(x, 0) for x in (0, 0.001, 0.01, 0.1)])[:, 0]
    assert main.bbox.x0 < zero
    assert_allclose(np.diff(decades), decades[0] - zero)
    assert [t.get_text() for t in below.get_xticklabels()] == [
        f"{x:g}" for x in (0, *10.0 ** np.arange(-3, 2))
    ]
    assert drugs[0].plot(xscale="linear").axes[0].get_xscale() == "linear"


def test_noise_that_does_not_shrink_keeps_a_linear_axis():
    x = np.geomspace(0.01, 100, 30)
    y = 100 / (1 + x / 0.1) + 1 + 0.9 * (-1) ** np.arange(30)
    assert symfit.fit("a/(1+x/k)+c", x=x, y=y).plot().axes[0].get_yscale() == "linear"


def test_replicates_are_a_mean_and_a_standard_deviation(drugs):
    figure = drugs[0].plot()
    expected = doses(["a"]).groupby("dose").response.agg(["mean", "std"]).reset_index()
    assert_allclose(bars(figure.axes[0].containers[0]), expected.T)
    assert "mean ± SD (n = 3)" in texts(figure.legends[0])
    assert len(lines(figure.axes[1], "_residuals")[0].T) == len(DOSES)


def test_rows_that_are_no_replicates_are_not_averaged():
    x = np.append(X, X[:3])
    assert not symfit.fit("m*x+b", x=x, y=x + noise(22)).plot().axes[0].containers
    assert not symfit.fit(HILL, doses(["a"]), robust="huber").plot().axes[0].containers


def test_groups_are_overlaid_with_a_legend(drugs, tmp_path):
    figure = drugs.plot(tmp_path / "a.png", overlay=True)
    main, names = figure.axes[0], list(drugs.groups)
    assert (texts(figure.legends[0]), figure.legends[0].get_title().get_text()) == (names, "drug")
    for name, fit, container in zip(names, drugs, main.containers, strict=True):
        ((x, y),) = lines(main, name)
        assert_allclose(y, fit.predict(x))
        means = doses(names).query("drug == @name").groupby("dose").response.mean()
        assert_allclose(bars(container)[1], means)
    assert len({each.lines[0].get_color() for each in main.containers}) == 3
    assert len({each.lines[0].get_marker() for each in main.containers}) == 3


def test_an_overlay_holds_groups_of_other_ranges_and_names_failures():
    table = doses("abc").reset_index(drop=True)
    table.loc[table.drug == "b", "dose"] = DOSES / 1000 + 1e-7
    table.loc[table.index[table.drug == "c"][1:], "response"] = np.nan
    figure = symfit.fit_many(HILL, table, by="drug").plot(overlay=True)
    main = figure.axes[0]
    assert texts(figure.legends[0]) == ["a", "b", "c: failed"]
    assert main.xaxis.get_transform().linthresh == pytest.approx(1e-7)
    assert main.get_xlim()[0] < 0 and main.get_xlim()[1] > 10


def test_a_large_overlay_has_a_colour_bar_and_says_where_it_ends(monkeypatch):
    monkeypatch.setattr(multiples, "MOST_OVERLAID", 30)
    fits = symfit.fit_many("m*x+b", x=X, y=X * np.arange(40)[:, None] + noise((40, 19)))
    main, _, bar = fits.plot(overlay=True).axes
    assert main.get_title("left") == "The first 30 of 40 curves"
    assert [bar.get_yticklabels()[i].get_text() for i in (0, -1)] == ["0", "29"]
    assert all(lines(main, str(i)) for i in range(30))


def test_responses_are_overlaid_or_keep_their_names(two):
    main, _ = two.plot(overlay=True).axes
    for name, slope in zip("AB", two.params.values()):
        ((x, y),) = lines(main, name)
        assert_allclose(y, slope * x)
    first, _, second, _ = two.plot(ylabel="amount", title="").axes
    assert [(a.get_title("left"), a.get_ylabel()) for a in (first, second)] == [
        ("A", "amount"),
        ("B", "amount"),
    ]


def test_arcs_are_overlaid_in_one_plane():
    table = pd.concat([arc(r).assign(cell=r) for r in (100, 200)])
    (plane,) = symfit.fit_many(ARC, table, by="cell").plot(overlay=True).axes
    assert plane.get_aspect() == 1
    assert [lines(plane, r)[0][1].max() for r in ("100", "200")] == pytest.approx([50, 100], abs=1)


def test_one_curve_for_each_level():
    table = pd.read_csv("examples/enzyme.csv")
    fit = symfit.fit(ENZYME, table.sample(frac=1, random_state=0))
    figure = fit.plot()
    main, below = figure.axes
    assert (below.get_xlabel(), figure.legends[0].get_title().get_text()) == tuple(table)[:2]
    assert texts(figure.legends[0]) == ["0", "2", "6"]
    for level, points in zip((0, 2, 6), lines(main, "_data"), strict=True):
        ((x, y),) = lines(main, str(level))
        assert_allclose(y, fit.predict(S=x, I=level))
        assert sorted(points[1]) == sorted(table.v[table.iloc[:, 1] == level])


def test_a_grid_is_three_images():
    table = grid(np.arange(20.0), np.arange(14.0))
    table.loc[3, "z"] = np.nan
    fit = symfit.fit(PLANE, table.sample(frac=1, random_state=0))
    data, fitted, residuals = (axes.images[0] for axes in fit.plot().axes)
    z = table.z.to_numpy().reshape(14, 20)
    curve = fit.predict(table).reshape(14, 20) + 0 * z
    for image, expected in ((data, z), (fitted, curve), (residuals, z - curve)):
        assert_allclose(image.get_array().filled(np.nan), expected)
        assert (image.origin, list(image.get_extent())) == ("lower", [-0.5, 19.5, -0.5, 13.5])
    assert data.get_clim() == fitted.get_clim()
    assert sum(residuals.get_clim()) == 0
    assert len(texts(fit.plot(overlay=True).legends[0])) == 14


def test_a_large_grid_is_averaged_and_an_uneven_one_keeps_its_places(monkeypatch):
    monkeypatch.setattr(images, "_MOST_CELLS", 16)
    monkeypatch.setattr(cloud, "MOST_POINTS", 100)
    monkeypatch.setattr(cloud, "_SLICE", 77)
    table = grid(np.arange(32.0), np.arange(28.0))
    expected = table.z.to_numpy().reshape(14, 2, 16, 2).mean(axis=(1, 3))
    assert_allclose(symfit.fit(PLANE, table).plot().axes[0].images[0].get_array(), expected)
    axes = symfit.fit(PLANE, grid(2.0 ** np.arange(15), np.arange(13.0))).plot().axes[0]
    assert axes.get_xscale() == "log"
    assert_allclose(axes.collections[0].get_coordinates()[0, :, 0], 2 ** (np.arange(16) - 0.5))


def test_every_formula_is_drawn_from_the_best(straight):
    y = X**2 + noise(19)
    figure = symfit.compare(["m*x+b", "a*x**2+b*x+c"], x=X, y=y).plot(predict=[5])
    (main, below), names = figure.axes, texts(figure.legends[0])[:2]
    assert re.fullmatch(r"#1  a\*x\*\*2\+b\*x\+c #2  m\*x\+b  \(ΔAICc [\d.]+\)", " ".join(names))
    assert_allclose(lines(main, "data"), [[X, y]])
    marked = zip(names, (2, 1), lines(below, "_residuals"), lines(main, "_predicted"), strict=True)
    for name, degree, residuals, predicted in marked:
        polynomial = np.poly1d(np.polyfit(X, y, degree))
        ((x, curve),) = lines(main, name)
        assert_allclose(curve, polynomial(x))
        assert_allclose(residuals[1], y - polynomial(X))
        assert_allclose(predicted.ravel(), [5, polynomial(5)])


def test_formulas_of_other_variables_get_their_own_panels():
    comparison = symfit.compare([ENZYME, "v = Vmax*S/(Km+S)"], "examples/enzyme.csv")
    first, _, second, _ = comparison.plot().axes
    assert first.get_title("left").startswith(f"#1  {ENZYME}")
    assert (len(lines(first, "6")), len(lines(second, "fit"))) == (1, 1)


def test_rivals_may_list_their_responses_in_any_order():
    table = {"t": X, "A": X + noise(19), "B": 30 * X + noise(19, 1)}
    figure = symfit.compare([TWO, "B = b*t + c; A = a*t"], table).plot()
    for axes in figure.axes[::2]:
        ends = [lines(axes, name)[0][1, -1] for name in texts(figure.legends[0])[:2]]
        assert ends == pytest.approx([table[axes.get_ylabel()][-1]] * 2, rel=0.2)


def test_a_pdf_has_every_group_and_few_pages_in_memory(tmp_path, monkeypatch):
    fits = symfit.fit_many("m*x+b", x=X, y=X + noise((9, 19)))
    titles, alive, small_panels = [], [], sheets.small_panels

    def watched(*arguments):
        alive.append(sum(issubclass(type(each), Figure) for each in gc.get_objects()))
        figure = small_panels(*arguments)
        titles.extend(axes.get_title() for axes in figure.axes)
        return figure

    monkeypatch.setattr(plot, "MOST_PANELS", 2)
    monkeypatch.setattr(sheets, "small_panels", watched)
    first = fits.plot(tmp_path / "all.pdf")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "all.pdf").read_bytes())) == 5
    assert titles == [f"curve {i}" for i in range(9)]
    assert first.get_suptitle().endswith("Curves 1–2 of 9")
    assert alive[2] == alive[4]


def test_a_pdf_is_whole_or_absent(tmp_path, monkeypatch):
    fits = symfit.fit_many("m*x+b", x=X, y=X + noise((5, 19)))
    (tmp_path / "all.pdf").write_text("before")
    pages = iter([sheets.small_panels])
    monkeypatch.setattr(plot, "MOST_PANELS", 2)

    def interrupted(*arguments):
        for draw in pages:
            return draw(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(sheets, "small_panels", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fits.plot(tmp_path / "all.pdf")
    monkeypatch.setattr(plot, "MOST_PAGES", 2)
    with pytest.raises(symfit.SymfitError, match="up to 4 curves, and there are 5"):
        fits.plot(tmp_path / "all.pdf")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


def test_a_small_panel_keeps_the_shape_of_its_band(drugs):
    band = drugs.plot().axes[0].collections[-2].get_paths()[0].vertices
    upper = pd.DataFrame(band).groupby(0)[1].max()
    x = np.geomspace(0.001, 10, 500)
    drawn = np.interp(np.log(x), np.log(upper.index[1:]), upper.iloc[1:])
    assert len(band) < 300
    assert_allclose(drawn, drugs[0].predict_intervals(x).confidence.high, atol=0.4)


def test_own_axes_keep_what_they_have(straight):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    left.set(xlabel="mine", xscale="log")
    assert straight.plot(ax=left, title="$A") is figure
    symfit.fit("m*x+b", x=10 * X, y=X).plot(ax=left)
    first, second = (line for line in left.lines if line.get_label() == "fit")
    assert first.get_color() != second.get_color()
    assert (left.get_xlabel(), left.get_xscale(), left.get_title()) == ("mine", "log", "$A")
    assert left.get_xlim()[0] < 1 and left.get_xlim()[1] > 100
    assert (figure.axes, figure.legends, figure.get_suptitle()) == ([left, right], [], "")
    assert not right.has_data()


def test_own_axes_take_groups_responses_and_planes(drugs, two):
    a, b, c, *others = Figure().subplots(1, 8)
    drugs.plot(ax=a), two.plot(ax=b), symfit.fit(ARC, arc()).plot(ax=c)
    assert (texts(a.get_legend()), texts(b.get_legend())) == (list(drugs.groups), ["A", "B"])
    assert (c.get_xlabel(), c.get_ylabel()) == ("re", "−im")
    drugs.plot(ax=others[:3]), two.plot(ax=np.array(others[3:]))
    assert [axes.get_title() for axes in others[:3]] == [f"drug {g}" for g in drugs.groups]
    assert [axes.get_ylabel() for axes in others[3:]] == ["A", "B"]
    with pytest.raises(symfit.SymfitError, match="has 3 panels, and ax= has axes for 2"):
        symfit.fit(ARC, arc()).plot(ax=[a, b])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"xscale": "ln"}, "xscale= is log or linear"),
        ({"title": 3}, "title= is a text"),
        ({"xlabel": "x" * 301}, "over 300 characters"),
        ({"overlay": "yes"}, "True or False"),
        ({"colour": "red"}, "no option 'colour'"),
        ({"ax": "left"}, "takes Matplotlib axes"),
    ],
)
def test_bad_options_are_refused(straight, options, message):
    with pytest.raises(symfit.SymfitError, match=message):
        straight.plot(**options)


def test_the_users_settings_neither_matter_nor_change(drugs, tmp_path):
    theirs = {"text.usetex": True, "font.family": "serif", "savefig.facecolor": "black"}
    theirs |= {"text.parse_math": False, "savefig.bbox": "tight", "axes.linewidth": 5}
    drugs.plot(tmp_path / "usual.png", overlay=True)
    with matplotlib.rc_context(theirs):
        before = dict(dict.items(matplotlib.rcParams))
        figure = drugs.plot(tmp_path / "theirs.png", overlay=True)
        figure.savefig(tmp_path / "later.png", dpi=30)
        drugs.plot(tmp_path / "own.svg", ax=Figure().subplots())
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert (tmp_path / "usual.png").read_bytes() == (tmp_path / "theirs.png").read_bytes()


@pytest.mark.parametrize("backend", ["no_such_backend", "module://no.such", "svg"])
def test_the_backend_does_not_matter(process, tmp_path, backend):
    script = (
        "import os, sys, symfit\n"
        "symfit.fit('m*x+b', x=[1, 2, 3], y=[1, 2, 4]).plot(sys.argv[1])\n"
        "import matplotlib\n"
        "print(os.environ['MPLBACKEND'], dict.get(matplotlib.rcParams, 'backend'))"
    )
    ran = process("-c", script, tmp_path / "a.png", env=os.environ | {"MPLBACKEND": backend})
    assert (ran.status, ran.err, ran.out.split()[0]) == (0, "", backend)
    assert (ran.out.split()[1] == backend) == (backend != "no_such_backend")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_takes_the_options(command, tmp_path):
    words = HILL, "examples/doses.csv", "--by=compound", "--overlay", "--title", "-T $"
    words += "--xlabel=Dosis", "--ylabel=Wirkung", "--xscale=linear"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert command(*words, "--plot", tmp_path / "a.svg").status == 0
    drawn = re.findall(r">([^<]+)</text>", (tmp_path / "a.svg").read_text("utf-8"))
    assert {"-T $", "Dosis", "Wirkung", "compound", "A", "B", "C"} <= set(drawn)
    out = command(*words, "--plot=-").out
    assert "\n-T $\nWirkung against Dosis\n" in out
    assert out.endswith("compound:   o A   x B   + C\n")
    assert "--xlabel shapes a plot" in command(*words[:2], "--xlabel=").err
    assert "--yscale is log or linear" in command(*words, "--plot=-", "--yscale=ln").err


def test_the_command_draws_every_formula(command, tmp_path):
    words = "m*x+b", "examples/tmall.csv", "--vs", "a*x**2+b*x+c", "--predict=22"
    out = command(*words, "--plot=-", "--xscale=log").out.partition("against year (log)")[2]
    assert (out.count("◆"), "#1  a*x**2+b*x+c" in out, "x #2  m*x+b" in out) == (3, True, True)
    command(*words, "--plot", tmp_path / "a.svg")
    assert "#2  m*x+b" in (tmp_path / "a.svg").read_text("utf-8")


def test_states_follow_the_levels_and_can_be_overlaid():
    t, dose = np.tile(X, 2), np.repeat([1.0, 3.0], 19)
    table = {"t": t, "dose": dose, "y": 2 * dose * np.exp(-0.3 * t) + 0.01 * noise(38)}
    fit = symfit.fit("dA/dt = -k*A; A(0) = dose; y = g*A", table)
    *_, state = fit.plot(states=True).axes
    together, _ = fit.plot(states=True, overlay=True).axes
    for level in (1, 3):
        for axes, name in ((state, f"{level}"), (together, f"A (state), {level}")):
            ((x, y),) = lines(axes, name)
            assert_allclose(y, level * np.exp(-fit.params["k"] * x), rtol=1e-6)


def test_circles_are_overlaid_to_scale():
    radius, angle = np.repeat([1.0, 2.0], 19), np.tile(X, 2)
    table = {
        "g": radius,
        "x": radius * np.cos(angle),
        "y": radius * np.sin(angle) + noise(38) / 999,
    }
    fits = symfit.fit_many("0 = (x-a)**2 + (y-b)**2 - r**2", table, by="g")
    figure = fits.plot(overlay=True)
    main = figure.axes[0]
    assert main.get_box_aspect() == pytest.approx(np.ptp(main.get_ylim()) / np.ptp(main.get_xlim()))
    for name, expected in zip(texts(figure.legends[0]), (1, 2), strict=True):
        assert_allclose(np.hypot(*lines(main, name)[0]), expected, rtol=0.01)


def test_each_group_holds_every_formula_whatever_their_order():
    g, x = np.repeat([1, 5, 9], [19, 19, 2]), np.concatenate([X, X, X[:2]])
    table = pd.DataFrame({"g": g, "x": x, "y": g * x + noise(40)})
    degrees = {"m*x+b": 1, "a*x**2+b*x+c": 2}
    rivals = [symfit.fit_many(f, table[::step], by="g") for f, step in zip(degrees, (1, -1))]
    *sound, short = plot.plot_many(multiples.batch_of(rivals)).axes
    for axes, (_, own) in zip(sound, table.groupby("g")):
        for formula, degree in degrees.items():
            ((across, up),) = lines(axes, formula)
            assert_allclose(up, np.polyval(np.polyfit(own.x, own.y, degree), across))
    assert re.fullmatch(r"g 9: \d \w+", short.get_title())
