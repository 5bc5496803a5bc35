"""A result is a value: later edits to the data change nothing that it says, or are noticed."""

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from fit_helpers import CUBIC, DECAY, LINE, decay
from table_helpers import in_forks, returned, stream_every_file

import symfit
from symfit import SymfitError
from symfit.data.table import COPIED_BYTES

pytestmark = [
    pytest.mark.filterwarnings("ignore::symfit.FitWarning"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
MANY = COPIED_BYTES // 8 + 8  # rows, too many to copy even one column
START = {"a": 4, "k": 1, "c": 0}


def table(size, noise=0.1):
    rng = np.random.default_rng(size)
    x = rng.uniform(0, 5, size)
    y = decay(x, 5, 0.9, 1) + noise * rng.normal(size=size)
    return {"x": x, "y": y, "w": rng.uniform(0.05, 0.2, size)}


def curves(count, size):
    rng, x = np.random.default_rng(count), np.linspace(0, 5, size)
    y = rng.normal(decay(x, rng.uniform(3, 8, (count, 1)), 0.9, 1), 0.1)
    return x, y, rng.uniform(0.05, 0.2, y.shape)


def said(fit):
    """All that needs no rows."""
    asked = {"predict": [0.5, 7], "invert": [3]}
    return fit.report(**asked), fit.to_dict(**asked), fit.latex(), fit.source, fit._repr_html_()


def picture(fit):
    figure = fit.plot()
    lines = [line.get_xydata() for axes in figure.axes for line in axes.lines]
    dots = [each.get_offsets() for axes in figure.axes for each in axes.collections]
    return np.concatenate([np.ravel(part) for part in lines + dots]).tobytes()


def shown(fit, folder):
    fit.write(path := folder / f"{os.getpid()}.csv")
    return said(fit), fit.profile(), picture(fit), path.read_text()


def assert_refuses(fit, folder, cause="changed"):
    for call in (fit.plot, fit.profile, lambda: fit.write(folder / "refused.parquet")):
        with pytest.raises(SymfitError, match=cause):
            call()
    assert not (folder / "refused.parquet").exists()


@pytest.mark.parametrize("form", ["arrays", "mapping", "frame", "file"])
def test_edits_to_small_data_change_nothing(tmp_path, form):
    columns = table(40)
    frame = pd.DataFrame(columns, copy=False)
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    if form == "arrays":
        fit = symfit.fit(DECAY, x=columns["x"], y=columns["y"], sigma=columns["w"])
    else:
        fit = symfit.fit(DECAY, {"mapping": columns, "frame": frame, "file": path}[form], sigma="w")
    expected = shown(returned(fit), tmp_path)
    for values in columns.values():
        values[:] = 2 * np.sort(values)
    frame.iloc[3] = 9.0
    path.write_text("x,y,w\n1,2,3\n")
    assert shown(fit, tmp_path) == expected


def test_edits_to_options_and_answers_change_nothing():
    start, bounds = dict(START), {"k": [0.0, 0.8]}
    fit = symfit.fit(DECAY, table(40), start=start, bounds=bounds)
    expected = said(fit)
    start["a"], bounds["k"][1], fit.params["a"], fit.covariance[:] = 0, 5.0, 0, 0
    assert said(fit) == expected


def test_edits_to_small_batches_change_nothing(tmp_path):
    x, y, sigma = curves(3, 20)
    fits = symfit.fit_many(DECAY, x=x, y=y, sigma=sigma)
    expected = str(fits), picture(fits), shown(fits[1], tmp_path)
    x[:], y[:], sigma[:] = 1, 2, 3
    assert (str(fits), picture(fits), shown(fits[1], tmp_path)) == expected


def test_edits_to_the_arrays_of_a_batch_change_no_report():
    frame = pd.DataFrame(table(60) | {"g": list("cab") * 20})
    fits = symfit.fit_many(DECAY, frame, by="g", shared="k")

    def reported():
        tables = fits.to_dict(), fits.to_arrow().to_pydict(), fits._repr_html_()
        return str(fits), repr(fits), tables, [axes.get_title("left") for axes in fits.plot().axes]

    expected = reported()
    fits.groups.sort()
    for values in (fits.params["a"], fits.params["k"], fits.stderr["a"], fits.sse, fits.n):
        values *= 2
    fits.status[0] = "failed"
    assert reported() == expected


def nudge(name):
    def edit(columns):
        columns[name][1234] += 0.1

    return edit


def sort_together(columns):
    order = columns["x"].argsort()
    for values in columns.values():
        values[:] = values[order]


EDITS = {
    "y": nudge("y"),
    "x": nudge("x"),
    "weight": nudge("w"),
    "gap": lambda columns: columns["y"].put(1234, np.nan),
    "sort y": lambda columns: columns["y"].sort(),
    "sort all": sort_together,
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    ("model", "options", "noise", "offset"),
    [
        (CUBIC, {"sigma": "w"}, 0.1, 0),
        (CUBIC, {"weights": "w"}, 0.1, 1e12),
        (DECAY, {"sigma": "w"}, 0.1, 0),
        (DECAY, {"weights": "w"}, 0, 0),
        (DECAY, {"weights": "w", "robust": "huber"}, 0.1, 0),
    ],
)
def test_an_edit_to_large_data_is_noticed(tmp_path, model, options, noise, offset, edit):
    columns = table(MANY, noise)
    columns["y"] += offset
    fit = symfit.fit(model, columns, **options)
    expected = said(fit)
    EDITS[edit](columns)
    assert said(fit) == expected
    assert_refuses(fit, tmp_path)


def test_a_moved_row_is_noticed_where_the_curve_is_flat(tmp_path):
    columns = table(MANY)
    columns["x"][77] = 1000
    fit = symfit.fit(DECAY, columns)
    columns["x"][77] = 2000
    assert_refuses(fit, tmp_path)


def with_first(values, first):
    return np.append(first, values[1:])


X, Y, W = table(MANY).values()
NOISE = Y - decay(X, 5, 0.9, 1)
UNCHANGED = {
    "exact line": (LINE, X, 2 * X + 1, {}),
    "exact integers": (CUBIC, np.floor(20 * X), np.floor(20 * X) ** 3, {}),
    "exact decay": (DECAY, X, decay(X, 5, 0.9, 1), {}),
    "constant": (LINE, X, 0 * X + 0.1, {"weights": W}),
    "zeros": (DECAY, X, 0 * X, {}),
    "timestamps": (CUBIC, 1.7e9 + 1e4 * X, Y, {}),
    "offset line": (LINE, X, 1e15 + 10 * Y, {}),
    "offset decay": (DECAY, X, 1e10 + Y, {}),
    "quiet": (LINE, X, X + 1e-8 * NOISE, {}),
    "tiny": (DECAY, X, 1e-100 * Y, {}),
    "first is an outlier": (LINE, X, with_first(Y, 12345678.9), {"robust": "cauchy"}),
    "first has no weight": (LINE, X, with_first(Y, 1e9), {"weights": with_first(W, 1e-30)}),
    "far row": (CUBIC, np.append(X[1:], 1e6), Y, {}),
    "robust": (DECAY, X, Y + 9 * (W < 0.06), {"robust": "soft_l1"}),
    "wild weights": (DECAY, X, Y, {"weights": np.exp(80 * NOISE)}),
    "bounded line": (LINE, X, Y, {"bounds": {"m": (3, 4)}}),
    "bounded decay": (DECAY, X, Y, {"bounds": {"k": (2, 4)}}),
    "fixed": (CUBIC, 2000 + X, Y, {"fix": {"b": 3}}),
    "descent": (LINE, X, Y, {"method": "gd", "steps": 3}),
    "cut short": (DECAY, X, Y, {"start": {"a": 1, "k": 5, "c": 0}, "steps": 1}),
    "runaway": (DECAY, X, X + 1e-3 * NOISE, {}),
    "wrong formula": (DECAY, X, np.sin(3 * X) + NOISE, {}),
    "dependent": (CUBIC, np.floor(X / 2), Y, {}),
    "logarithm": ("log(y) = a - b*x", X, Y, {}),
    "cancelling": ("(1e7 + a*exp(-k*x)) - 1e7 + c", X, Y, {}),
    "cancelling inside": ("a*(exp(k*x*1e-7) - 1)*1e7 + k", X, 2 * X + 1 + NOISE, {}),
    "corner": ("a*abs(x - m) + c", X, abs(X - 2) + NOISE, {}),
    "jump": ("where(x < t, a, b)", X, (X < 2) + NOISE, {}),
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_unchanged_data_are_never_refused(name):
    model, x, y, options = UNCHANGED[name]
    fit = symfit.fit(model, x=x, y=y, **options)
    assert fit.rows.is_borrowed and fit.rows.whole().size == MANY


@pytest.mark.parametrize("shape", [(4, MANY // 4), (MANY // 8, 8)])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (LINE, {}),
        (DECAY, {}),
        (DECAY, {"robust": "huber"}),
        (DECAY, {"shared": "k"}),
        (LINE, {"shared": "m"}),
        (DECAY, {"shared": "k", "robust": "huber"}),
    ],
)
def test_only_the_edited_curve_of_a_large_batch_is_refused(tmp_path, shape, model, options):
    x, y, _ = curves(*shape)
    fits = symfit.fit_many(model, x=x, y=y, start=START if model == DECAY else None, **options)
    expected = said(fits[0])
    y[0, 3] += 0.1
    for i in range(1, min(len(fits), 200)):
        assert fits[i].rows.is_borrowed and fits[i].rows.whole().size == len(x)
    assert said(fits[0]) == expected
    for call in (fits.plot, fits[0].plot, lambda: fits[0].write(tmp_path / "out.csv")):
        with pytest.raises(SymfitError, match="changed"):
            call()


@pytest.mark.parametrize(("count", "is_common"), [(600, False), (600, True), (9000, True)])
def test_intervals_of_a_large_batch_with_sigmas_stay(count, is_common):
    x, y, sigma = curves(count, MANY // count + 1)
    sigma = (0.1 + x / 20) * (1 if is_common else sigma[:, :1] * 10)
    alone = symfit.fit(LINE, x=x, y=y[5], sigma=sigma if is_common else sigma[5])
    fits = symfit.fit_many(LINE, x=x, y=y, sigma=sigma)
    y[:], sigma[:] = 0, 1
    found, expected = (fit.predict_intervals([0, 2.2, 5]).prediction for fit in (fits[5], alone))
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.fixture(params=["memory", "borrowed", "data.csv", "data.parquet"])
def source(request, tmp_path, monkeypatch):
    """Rows in each place where they can be; the files are streamed."""
    frame = pd.DataFrame(table(MANY if request.param == "borrowed" else 400))
    frame["g"] = np.arange(len(frame)) % 2
    if "." not in request.param:
        return frame
    stream_every_file(monkeypatch)
    path = tmp_path / request.param
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path


def results(data):
    fit = symfit.fit(DECAY, data, sigma="w")
    fits = symfit.fit_many(DECAY, data, by="g", sigma="w", shared="k")
    return fit, fits, symfit.compare([LINE, CUBIC], data)


def all_said(fit, fits, comparison):
    of_many = str(fits), fits.to_dict(predict=[1]), fits.to_arrow().to_pydict(), said(fits[1])
    return said(fit), of_many, str(comparison), comparison.to_dict(), said(comparison.best)


def test_every_result_pickles(source):
    found = results(source)
    copies = returned(found)
    assert all_said(*copies) == all_said(*found)
    assert copies[0].profile() == found[0].profile()
    assert picture(copies[1]) == picture(found[1])


@pytest.mark.posix
def test_every_result_works_in_forked_workers(source):
    found = results(source)

    def work():
        return all_said(*found), found[0].profile()

    assert in_forks(work) == [work()] * 2


def test_results_outlive_their_dask_client(tmp_path):
    frame = pd.DataFrame(table(400) | {"g": np.arange(400) % 2})
    settings = {"n_workers": 1, "processes": False, "dashboard_address": None}
    settings |= {"protocol": "tcp://", "host": "127.0.0.1"}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(**settings) as cluster, Client(cluster):
        found = results(dd.from_pandas(frame, npartitions=3))
        expected = all_said(*found)
        assert found[0].rows.whole().size == 400 and found[1][0].rows.whole().size == 200
    assert all_said(*found) == all_said(*returned(found)) == expected
    assert_refuses(found[0], tmp_path, "client has closed")
    in_memory = results(frame)[1]
    group = in_memory[in_memory.groups.index(found[1].groups[0])]
    intervals = [fit.predict_intervals([1, 2]).prediction for fit in (found[1][0], group)]
    np.testing.assert_allclose(*intervals, rtol=1e-7)
