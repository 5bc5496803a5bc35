"""Reports, files and pictures with several responses, or a complex one."""

import os
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from response_helpers import ARC, REACTION, arc_table, reaction_table
from test_reports import with_digits_that_all_processors_share

import symfit
from symfit.data.formats import paths
from symfit.data.formats.parquet import table as parquet
from symfit.data.formats.text import content
from symfit.data.formats.text import table as text
from symfit.data.rows.cluster import ClusterSource
from symfit.data.selection import melting
from symfit.data.table import ReadOptions
from symfit.report.findings import Findings
from symfit.report.scenes import cloud
from symfit.report.scenes.panels import Subject, panels_of_rivals

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

IMPEDANCE = f"re + 1j*im = {ARC}"
GROUPS = pd.concat([reaction_table(12, i, 4 + i).assign(g=i) for i in range(3)])
CASES = {
    "responses": [REACTION, reaction_table(), "--predict=1,12", "--invert=B=500,900", "--latex"],
    "complex": [f"tau = R1*C1; {IMPEDANCE}", arc_table(), "--explain", "--latex", "--invert=im=-9"],
    "shared_responses": [REACTION, GROUPS, "--by=g", "--shared=k", "--predict=2"],
}


@pytest.mark.parametrize("name", CASES)
def test_golden_report(command, tmp_path, name):
    formula, frame, *options = CASES[name]
    frame.to_csv(tmp_path / "rows.csv", index=False)
    ran = command(formula, tmp_path / "rows.csv", *options)
    found = with_digits_that_all_processors_share(ran.out + ran.err)
    path = Path(__file__).parents[1] / f"golden/report_{name}.txt"
    if os.environ.get("UPDATE_GOLDEN") == "1":
        path.write_text(found, "utf-8")
    assert (ran.status, found) == (0, path.read_text("utf-8"))


def test_the_record_names_each_responses_column(command, tmp_path):
    reaction_table().rename(columns={"B": "<Product>"}).to_csv(tmp_path / "rows.csv", index=False)
    words = REACTION, tmp_path / "rows.csv", "--col", "B=<Product>", "--json"
    record = command(*words, "--predict", "2", "--invert", "B=900").record
    assert [(n, each["columns"], each["n"]) for n, each in record["responses"].items()] == [
        ("A", ["A"], 24),
        ("B", ["<Product>"], 23),
    ]
    assert sum(each["sse"] for each in record["responses"].values()) == pytest.approx(record["sse"])
    assert [each["response"] for each in record["predictions"] + record["inversions"]] == [*"ABB"]
    assert "--invert B=1" in command(*words, "--invert", "900").err
    fit = symfit.fit(REACTION, tmp_path / "rows.csv", columns={"B": "<Product>"})
    assert "<td>B</td><td>&lt;Product&gt;</td><td>23</td>" in fit._repr_html_()


TABLE = pd.concat([reaction_table(seed=i) for i in range(4)], ignore_index=True).sort_values("t")
TABLE = TABLE.assign(note=np.arange(100), dA=0.1 + 0.01 * TABLE.t).reset_index(drop=True)


@pytest.fixture(params=["frame", "streamed csv", "streamed parquet", "dask frame", "dask csv"])
def source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(cloud, "_SLICE", 17)
    monkeypatch.setattr(melting, "_CHUNK_ROWS", 70)
    way, _, suffix = request.param.rpartition(" ")
    if way == "streamed":
        for module, name, size in [(text, "LARGE_BYTES", 0), (parquet, "LARGE_BYTES", 0)] + [
            (paths, "HELD_BYTES", 0),
            (parquet, "CHUNK_ROWS", 41),
            (content, "BLOCK_BYTES", 2000),
        ]:
            monkeypatch.setattr(module, name, size)
    with dask.config.set(scheduler="synchronous"):
        if suffix == "frame":
            yield dd.from_pandas(TABLE, npartitions=3) if way else TABLE
        else:
            getattr(TABLE, f"to_{suffix}")(path := tmp_path / f"table.{suffix}", index=False)
            yield ClusterSource(path, ReadOptions()) if way == "dask" else path


@pytest.mark.parametrize("where", [None, "t < 2 or t > 7.5"])
def test_each_row_is_written_once_with_every_response(source, tmp_path, where):
    options = {"sigma": {"A": "dA", "B": "dA"}, "where": where}
    fit, known = symfit.fit(REACTION, source, **options), symfit.fit(REACTION, TABLE, **options)
    fit.write(tmp_path / "rows.parquet")
    rows, table = pd.read_parquet(tmp_path / "rows.parquet"), TABLE.query(where or "t >= 0")
    assert_allclose(rows[["t", "A", "B"]], table[["t", "A", "B"]])
    for name, (value, near, far, _) in known.predict_intervals(table.t, weights=table.dA).items():
        is_seen = table[name].notna().to_numpy()
        assert_allclose(rows[f"{name}_fitted"], value, rtol=1e-6, atol=1e-9)
        assert_allclose(rows[f"{name}_residual"], table[name] - value, atol=1e-4)
        assert_allclose(rows[f"{name}_confidence_low"], near.low, rtol=1e-6, atol=1e-9)
        assert_allclose(rows[f"{name}_prediction_high"][is_seen], far.high[is_seen], rtol=1e-6)
    scenes = [panel.scene for panel in panels_of_rivals([Subject(fit, Findings())])]
    assert [len(scene.points.x) for scene in scenes] == table[["A", "B"]].count().tolist()


def test_a_condition_on_single_cells_leaves_each_residual_in_its_row(tmp_path):
    condition = "(column == 'A' and note < 50) or (column == 'B' and note >= 50)"
    symfit.fit(REACTION, TABLE, where=condition).write(tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows.note.tolist() == list(range(100))
    assert_allclose(rows.B_residual, (rows.B - rows.B_fitted).where(rows.note >= 50))


def test_a_complex_column_is_written_with_both_halves(tmp_path):
    cell = arc_table()
    Z = (cell.re + 1j * cell.im).to_numpy()
    fit = symfit.fit(f"Z = {ARC}", {"f": cell.f, "Z": Z})
    fit.write(tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert_allclose(list(map(complex, rows.Z)), Z)
    assert_allclose(rows.Z_real_residual + 1j * rows.Z_imag_residual, Z - fit.predict(cell.f))


def test_a_response_with_no_observations_has_no_noise_to_predict_with():
    fit = symfit.fit("A = a*exp(-k*t); B = 2*A", reaction_table().assign(B=np.nan))
    A, B = fit.predict_intervals(3).values()
    assert_allclose(B.confidence, 2 * np.array(A.confidence))
    assert np.isnan(B.prediction).all()
    assert fit.aic == pytest.approx(symfit.fit("A = a*exp(-k*t)", reaction_table()).aic)


def test_each_response_has_a_panel_with_its_residuals():
    frame = reaction_table()
    fit = symfit.fit(REACTION, frame)
    axes = fit.plot().axes
    assert [each.get_ylabel() for each in axes] == ["A", "residual", "B", "residual"]
    assert_allclose(axes[3].lines[0].get_ydata(), (frame.B - fit.predict(frame.t)["B"]).dropna())


@pytest.mark.parametrize(
    ("formula", "sign", "label"),
    [
        (IMPEDANCE, 1, "−im"),
        (f"re - 1j*im = {ARC}", -1, "im"),
        (f"re + 1j*im = {ARC.replace('+ 2j', '- 2j')}", -1, "im"),
    ],
)
def test_an_arc_stands_upright_in_the_plane(formula, sign, label):
    cell = arc_table()
    cell.loc[5, "re"] = np.nan
    plane, real, *_ = symfit.fit(formula, cell.assign(im=sign * cell.im)).plot().axes
    assert (plane.get_aspect(), plane.get_ylabel(), real.get_xscale()) == (1, label, "log")
    assert_allclose(plane.lines[0].get_xydata(), cell.dropna()[["re", "im"]] * [1, -1])
    x, y = plane.lines[1].get_data()
    assert np.ptp(np.hypot(x - (x.max() + x.min()) / 2, y)) < 0.01


@pytest.mark.parametrize("shared", [[], ["--shared=k"]])
def test_groups_that_fail_or_lack_a_response_are_shown_all_the_same(command, tmp_path, shared):
    odd = [reaction_table().assign(g=3, B=np.nan), reaction_table()[:1].assign(g=4)]
    pd.concat([GROUPS, *odd]).assign(sd=1.0).to_csv(tmp_path / "rows.csv", index=False)
    words = REACTION, tmp_path / "rows.csv", "--by=g", "--predict=1", "--invert=B=9", *shared
    shown = command(*words, "--plot=-", "--output", tmp_path / "fits.csv").out
    assert "g 3: undetermined, B" in shown
    assert pd.read_csv(tmp_path / "fits.csv").B_n[:4].tolist() == [10, 10, 10, 0]
    record = command(*words, "--sigma=sd", "--json", "--plot", tmp_path / "fits.png").record
    assert record["groups"][3]["responses"]["B"]["r2"] is None
