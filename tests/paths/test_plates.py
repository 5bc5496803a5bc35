"""The short cuts that a plate takes give what the long ways give."""

import io

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv

import symfit
from benchmarks import batches
from symfit.data.formats.text import conversion
from symfit.data.sources import open_table
from symfit.data.table import ReadOptions
from symfit.report.tables import curves, export
from symfit.report.tables.csv_text import csv_text
from symfit.solve.start.many.lot import Lot
from symfit.solve.threads import share_out

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
READS, WELLS = 500, 60
NAMES = [f"w{well}" for well in range(WELLS)]
READINGS = np.random.default_rng(0).uniform(-1, 2, (READS, WELLS)).round(4)


def plate_text(sep=",", end="\n", odd=None, times=range(READS)):
    rows = [[str(time), *map(repr, row)] for time, row in zip(times, READINGS.tolist())]
    if odd is not None:
        rows[400][8] = odd
    return "".join(sep.join(row) + end for row in [["time", *NAMES], *rows])


@pytest.fixture
def read(tmp_path, monkeypatch):
    """All the numbers of a text, and how many times a block of it was parsed as a grid."""
    grids, parse = [], conversion.parse_grid
    monkeypatch.setattr(conversion, "parse_grid", lambda *a: grids.append(parse(*a)) or grids[-1])

    def read(text, **options):
        (tmp_path / "plate.csv").write_bytes(text.encode())
        table = open_table(tmp_path / "plate.csv", ReadOptions(**options))
        blocks = [np.column_stack(block) for block in table.numbers(range(WELLS + 1))]
        return np.vstack(blocks), sum(grid is not None for grid in grids)

    return read


@pytest.mark.parametrize(
    ("sep", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\t\n"), (", ", "\n"), (",", ",ok\n")]
)
def test_a_plate_is_parsed_once_as_a_grid(read, sep, end):
    numbers, grids = read(plate_text(sep, end))
    assert_array_equal(numbers, np.c_[np.arange(READS), READINGS])
    assert grids == 1


def test_a_plate_above_a_footer(read):
    numbers, grids = read(plate_text() + "\nProtocol,kinetic\n")
    assert_array_equal(numbers[:, 1:], READINGS)
    assert grids == 1


def test_whole_numbers_need_no_decimal_mark(read):
    numbers, grids = read(plate_text("\t").replace(".", ""))
    assert numbers[:, 1].tolist() == [
        int(repr(v).replace(".", "")) for v in READINGS[:, 0].tolist()
    ]
    assert grids == 1


def test_a_grid_with_a_clock(read):
    numbers, grids = read(plate_text(times=(f"{i // 6}:{i % 6}0:00" for i in range(READS))))
    assert_array_equal(numbers, np.c_[6e8 * np.arange(READS), READINGS])
    assert grids == 1


@pytest.mark.parametrize(
    ("odd", "value"),
    [
        *((gap, np.nan) for gap in ("", "NA", "-nan", "-999", "-999.0", "OVER")),
        *[("+.5e1", 5), ("7.", 7), ("1D2", 100), ('"3"', 3), ("−2", -2), ("-Infinity", -np.inf)],
    ],
)
def test_an_odd_cell_of_a_plate(read, odd, value):
    expected = READINGS.copy()
    expected[400, 7] = value
    assert_array_equal(read(plate_text(odd=odd), missing=("-999", "OVER"))[0][:, 1:], expected)


@pytest.mark.parametrize("odd", ["1_0", "0x10", "1e", "1.2.3", "1j", "1,2", "--1"])
def test_a_bad_cell_of_a_plate_is_refused_by_its_line(read, odd):
    with pytest.raises(symfit.SymfitError, match="line 402"):
        read(plate_text(odd=odd))


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("sigma", [None, "s", ["c", "b", "a"]])
def test_each_column_gets_the_fit_of_its_own_rows(has_gaps, sigma):
    rng = np.random.default_rng(1)
    table = {name: rng.uniform(1, 2, 30) for name in ("x", "p", "q", "r", "a", "b", "c", "s")}
    if has_gaps:
        table["x"][3] = table["q"][5:9] = table["s"][20] = table["a"][21] = np.nan
    fits = symfit.fit_many("m*x+k", table, x="x", y=["p", "q", "r"], by="column", sigma=sigma)
    assert list(fits.groups) == ["p", "q", "r"]
    for place, name in enumerate("pqr"):
        errors = table[sigma[place] if isinstance(sigma, list) else sigma] if sigma else np.ones(30)
        is_kept = ~np.isnan(table["x"] + table[name] + errors)
        x, y = table["x"][is_kept], table[name][is_kept]
        found = fits.params["m"][place], fits.params["k"][place]
        assert_allclose(found, np.polyfit(x, y, 1, w=1 / errors[is_kept]), rtol=1e-9)
        assert (fits.n[place], fits.dropped[place]) == (len(x), 30 - len(x))
        assert_array_equal(fits[place].rows.whole().response, y[x.argsort()])


def test_an_infinite_reading_is_refused_by_its_place(tmp_path):
    (path := tmp_path / "plate.csv").write_text(plate_text(odd="inf"))
    with pytest.raises(symfit.SymfitError, match="line 402, column 'w7'.*infinite"):
        symfit.fit_many("m*x+k", path, x="time", by="column")


@pytest.mark.parametrize("name", ["five-parameter logistic", "two steps"])
def test_long_curves_reach_their_lone_fits(name, monkeypatch):
    surveys, survey = [], Lot.survey_samples
    monkeypatch.setattr(Lot, "survey_samples", lambda *given: surveys.append(survey(*given)))
    batch = next(each for each in batches.generate(50, seed=3, rows=500) if each.name == name)
    reached, has_status = batches.matches(batch)
    assert surveys and reached.all() and has_status.all()


def test_csv_text_is_what_arrow_writes():
    rng = np.random.default_rng(2)
    numbers = rng.normal(size=900) * 10.0 ** rng.integers(-20, 20, 900)
    edges = [0.0, -0.0, np.nan, np.inf, 5e-324, 1.7e308, *10.0 ** np.arange(-9, 23)]
    numbers = np.concatenate([numbers, numbers.round(), edges])
    texts = ["=1+1", " @a", "-1.5e3", "-1\n", "+x", '"a", b', "\tb", "é\nf", "", "-٣", "\v=1"]
    labels = [texts[row % len(texts)] for row in range(len(numbers))]
    columns = {"=by": labels, "a": numbers, "n": np.arange(len(numbers)) * 10**7}
    (batch,), sink = export.curve_table(columns).to_batches(), io.BytesIO()
    csv.write_csv(export._for_csv(batch), sink)
    assert csv_text(columns).encode() == sink.getvalue()


def test_a_small_batch_is_written_as_a_large_one(tmp_path, monkeypatch):
    table = {"x": np.arange(READS), **dict(zip(NAMES, READINGS.T)), "-w": np.full(READS, np.nan)}
    fits = symfit.fit_many("m*x+k", pa.table(table), x="x", y=[*NAMES, "-w"], by="column")
    fits.write(tmp_path / "small.csv")
    monkeypatch.setattr(curves, "_FEW_CELLS", 0)
    fits.write(tmp_path / "large.csv")
    assert (tmp_path / "small.csv").read_bytes() == (tmp_path / "large.csv").read_bytes()


@pytest.mark.parametrize("failing", range(4))
def test_an_error_on_any_thread_is_raised(failing):
    with pytest.raises(ZeroDivisionError):
        share_out(lambda item: np.ones(10**6).sum() + 1 / (item - failing), range(4), threads=4)
