"""Made-up exports in the layouts of instruments and agencies. Each holds the line y = 2x + 1."""

import gzip
import pickle
import re

import numpy as np
import pytest
from table_helpers import open_text, save, stream_every_file, values

import symfit
from symfit.data.formats.text import page
from symfit.data.rows.cluster import ClusterSource
from symfit.data.table import ReadOptions
from symfit.errors import SymfitError

LINE = "m*x+b"
X = range(1, 9)


def rows(form, xs=X, slope=2):
    return "".join(form.format(x=x, y=slope * x + 1, z=x % 3) + "\n" for x in xs)


def across(label, sep=",", slope=2, offset=1):
    return sep.join([label, *(str(slope * x + offset) for x in X)]) + "\n"


def plate(title, sep):
    grid = (sep.join([letter, *["0.5"] * 12]) for letter in "ABCDEFGH")
    return "\n".join([title, sep.join(["", *map(str, range(1, 13))]), *grid, ""])


SETTINGS = "Instrument,Reader 3\nSerial,1234\nGain,50\nFlashes,10\nDate,2024-01-05\n"
BY_CHANNEL = (
    "Channels,3,,\nSamples,8,8,8\nUnit,V,V,V\nStart,0,0,0\nStep,0.1,0.1,0.1\nEnd of header\n"
)
EXPORTS = {
    "blocks that end in a mark": (
        "##BLOCKS= 1\nPlate:\tPlate1\t1.3\tTimeFormat\tKinetic\tRaw\tFALSE\t8\t420\n"
        "Time\tTemperature\tA1\tA2\t\n" + rows("{x}\t37.0\t{y}\t{z}\t") + "\n~End\n"
        "Original Filename: a; Date Last Saved: 1/5/2024 10:00:00 AM\n",
        {"x": "Time", "y": "A1"},
    ),
    "wells in rows, with two labels": (
        "User: A,Path: C,Test run no.: 5\nAbsorbance\n\nWell,Content"
        + ",Raw Data" * 8
        + "\n"
        + across(",Time", slope=1, offset=0)
        + across("A01,Sample X1")
        + across("A02,Blank", slope=0),
        {"x": "Time", "y": "A01"},
    ),
    "wells in rows, by their content": (
        "Well,Content"
        + ",Raw Data" * 8
        + "\n"
        + across(",Time", slope=1, offset=0)
        + across("A01,Sample X1")
        + across("A02,Blank", slope=0),
        {"x": "Time", "y": "Sample X1"},
    ),
    "two reads in rows": (
        SETTINGS
        + "\nOD\n"
        + across("Cycle", slope=1, offset=0)
        + across("t [s]", slope=1, offset=0)
        + across("A1")
        + "\nGFP\n"
        + across("Cycle", slope=1, offset=0)
        + across("t [s]", slope=1, offset=0)
        + across("B1", slope=5)
        + "\nEnd Time,2024-01-05 10:00\n",
        {"x": "t", "y": "A1"},
    ),
    "two rows": (across("conc", slope=1, offset=0) + across("signal"), {}),
    "two rows of numbers": ("1 2 3 4 5 6 7 8\n3 5 7 9 11 13 15 17\n", {"transpose": True}),
    "samples across": (
        "sample;a;b;c;d;e;f;g;h\n" + across("conc", ";", 1, 0) + across("signal", ";"),
        {"x": "conc", "y": "signal"},
    ),
    "name, unit and remark": (
        "Time\tSignal\ns\tmV\n\tSample A\n" + rows("{x}\t{y}"),
        {"x": "Time", "y": "Signal"},
    ),
    "labelled records": (
        "##TITLE=a\n##XUNITS=1/CM\n##NPOINTS=8\n##XYPOINTS=(XY..XY)\n"
        + rows("{x}, {y}")
        + "##END=\n",
        {},
    ),
    "settings in the header": (
        "X,CH1,Start,Increment,\nSequence,Volt,-6.0e-03,1.0e-05\n" + rows("{x},{y},"),
        {"x": "X", "y": "CH1"},
    ),
    "settings beside the data": (
        "Record Length,8,,1,3,\nSample Interval,1e-6,,2,5,\nSource,CH1,,3,7,\n"
        + rows(",,,{x},{y},", range(4, 9)),
        {"x": 3, "y": 4},
    ),
    "settings for each channel": (BY_CHANNEL + "t,p,q,r\n" + rows("{x},{y},0,1"), {"x": 1, "y": 2}),
    "a table of settings": (
        "Parameter,Value\nGain,2\nRate,5\nSlit,1\n\nt,v\n" + rows("{x},{y}"),
        {"x": 1, "y": 2},
    ),
    "aligned settings": (
        "EC ASCII FILE\nNb header lines : 8\n\nEi (V)      0,000\ndE/dt       20,000\nN    10\n\n"
        "mode\ttime/s\tEwe/V\t\n" + rows("2\t{x},0E+000\t{y},0E+000"),
        {"x": "time/s", "y": "Ewe/V"},
    ),
    "starred settings": (
        '*RAS_DATA_START\n*MEAS_SCAN_START "1.0"\n*MEAS_SCAN_STEP "1.0"\n*RAS_INT_START\n'
        + rows("{x}.0 {y}.0 1.0")
        + "*RAS_INT_END\n*RAS_DATA_END\n",
        {"x": 1, "y": 2},
    ),
    "sections in brackets": (
        "[Header]\nUser,Ann\n[Peak Table]\n# of Peaks,2\nPeak,R.Time,Area\n1,2.5,100\n2,3.5,80\n"
        "\n[Chromatogram]\nInterval,500\nR.Time (min),Intensity\n" + rows("{x},{y}"),
        {"x": "R.Time", "y": "Intensity"},
    ),
    "results, then a fit's figures": (
        "* Block Type = 96\n\n[Results]\nWell\tTask\tQuantity\tCT\n"
        + rows("A{x}\tSTD\t{x}\t{y}")
        + "\nAnalysis Type\tSingleplex\nSlope\t-3.3\nEfficiency\t99\n",
        {"x": "Quantity", "y": "CT"},
    ),
    "a plate above and below": (
        plate("Layout", "\t") + "\nTime\tA1\n" + rows("{x}\t{y}") + "\n" + plate("Results", "\t"),
        {"x": "Time", "y": "A1"},
    ),
    "stopped early": (
        "Time\tT\tA1\n" + rows("{x}\t30\t{y}") + "0\n" * 100 + "\nResults\n\t1\nA\t0.7\n",
        {"x": "Time", "y": "A1"},
    ),
    "stopped within a row": ("t,a,c\n" + rows("{x},{y},5") + "9,1", {"x": "t", "y": "a"}),
    "numbered channels": ("x-axis,1,2\nsecond,Volt,Volt\n" + rows("{x},{y},0"), {"x": 1, "y": "1"}),
    "details right below": (rows("{x},{y}") + "Gain,5\nOperator,Ann\nPoints,8\n", {}),
    "long details below": (
        "x,y\n" + rows("{x},{y}") + "\n[Log]\n" + "Step,went well\n" * 3000,
        {},
    ),
    "an empty column": ("n,x,,y,note\n" + rows(",{x},,{y},"), {}),
    "footnotes": (
        '"Source","Agency",\n\n"Updated","2024-01-05",\n\nYear,Value\n'
        + rows("{x},{y}")
        + '\nFootnotes:\n1,"Revised in 2020"\n2,"Estimate"\n',
        {"x": "Year", "y": "Value"},
    ),
    "a header in a labelled comment": (
        "# Region: a\n# Columns: energy counts scale\n#\n" + rows("{x} {y} 1"),
        {"x": "energy", "y": "counts"},
    ),
    "two aligned lines of comment": (
        "#       decimal   monthly   st.dev\n#          date      mean   of days\n"
        + rows("  7 {x:11.4f} {y:9.2f}     0.30"),
        {"x": "decimal date", "y": "monthly mean"},
    ),
    "groups above their replicates": (
        ",Ctl,,Drug,\nDose,Y1,Y2,Y1,Y2\n" + rows("{x},{y},,{z},1"),
        {"x": "Dose", "y": "Ctl"},
    ),
    "numbered replicates": (
        "Dose,Ctl,,Drug,\n,1,2,1,2\n" + rows("{x},{y},,{z},{z}"),
        {"x": "Dose", "y": "Ctl"},
    ),
    "formats below the names": (
        "site\tt\tq\n5s\t20d\t14n\n" + rows("Elbe\t{x}\t{y}"),
        {"x": "t", "y": "q"},
    ),
    "a total with its label behind": ("x,y,s\n" + rows("{x},{y},S{x}") + "36,80,Total\n", {}),
    "units in every cell": ("t,m\n" + rows("{x}s,{y} mg") + "Date: 2024-01-05,\n", {}),
    "units in cells with no name": (
        "Wells,,,\n,,A1,A2\n" + rows("{x}s,30.0 °C,{y},0") + "Reader,,,\n",
        {"x": 1, "y": "A1"},
    ),
    "a header on each page": (
        "x,y\n" + rows("{x},{y}", X[:4]) + "x,y\n" + rows("{x},{y}", X[4:]),
        {},
    ),
    "blank lines between groups": (
        "g,x,y\n" + rows("a,{x},{y}", X[:4]) + "\n" + rows("b,{x},{y}", X[:4]),
        {},
    ),
    "statistics with their own header": (
        "x,y\n" + rows("{x},{y}") + "\n,x,y\nMean,4.5,10\nSD,2.4,4.9\nN,8,8\n",
        {"x": "x", "y": "y"},
    ),
}


@pytest.fixture(params=["held", "watched", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        stream_every_file(monkeypatch)
    if request.param != "held":
        monkeypatch.setattr(page, "SURVEYED_BYTES", 0)


def assert_line(fit, n=8, slope=2):
    assert fit.n == n
    assert fit.params == pytest.approx({"m": slope, "b": 1}, abs=1e-7)


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_exports(tmp_path, name, line_end):
    text, options = EXPORTS[name]
    assert_line(symfit.fit(LINE, save(tmp_path, text.replace("\n", line_end)), **options))


def two_tables(top, between, xs, form="{x},{y}"):
    return top + rows(form, xs) + between + rows(form, xs, slope=3)


PAIRS = {
    "blank and header": ("x,y\n", "\nx,y\n"),
    "header alone": ("x,y\n", "x,y\n"),
    "titles": ("Run 1\nx,y\ns,V\n", "Run 2\nx,y\ns,V\n"),
    "a title and no header": ("x,y\n", "\nSecond run\n"),
    "other headers": ("x,y\n", "u,v\n"),
    "padded": ("A,\nx,y\n", ",\nB,\nx,y\n"),
    "a total between": ("x,y\n", "Total,5\n\nx,y\n"),
    "comments": ("# scan 1\n", "# scan 2\n"),
    "blank lines alone": ("", "\n\n"),
}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("n", [5, 1200])
def test_two_tables_are_never_joined_unasked(tmp_path, either_way, name, n):
    path = save(tmp_path, two_tables(*PAIRS[name], range(n)))
    with pytest.raises(SymfitError, match=rf"(?s)2 tables.*table=1.*\n  2\. lines .* {n:,} rows"):
        symfit.fit(LINE, path, x=1, y=2)
    assert_line(symfit.fit(LINE, path, table=1), n)
    assert_line(symfit.fit(LINE, path, table=2), n, slope=3)
    assert_line(symfit.fit(LINE, path, table="all"), 2 * n, slope=2.5)
    fits = symfit.fit_many(LINE, path, by="table")
    assert list(fits.groups) == ["1", "2"]
    assert fits.params["m"] == pytest.approx([2, 3])


@pytest.mark.parametrize("n", [5, 1200, 20_000])
def test_names_choose_the_table(tmp_path, either_way, n):
    path = save(tmp_path, two_tables("t,a\n", "Total,7\n\nt,c\n", range(n)))
    first, second = symfit.fit("a = m*t+b", path), symfit.fit(LINE, path, x="t", y="c")
    assert_line(first, n)
    assert_line(second, n, slope=3)
    assert f"read table 1 of 2 (lines 1-{n + 1})" in " ".join(first.notes)
    assert f"line {n + 2} ('Total,7')" in " ".join(first.notes)
    assert pickle.loads(pickle.dumps(first)).report() == first.report()
    assert symfit.compare(["c = m*t+b", "c = m*t"], path).best.params["m"] == pytest.approx(3)
    with pytest.raises(SymfitError, match="does not name the columns"):
        symfit.fit("q = m*t+b", path)
    with pytest.raises(SymfitError, match="no table 3"):
        symfit.fit(LINE, path, table=3)


def test_a_long_table_after_the_chosen_one_is_not_read(tmp_path):
    text = "t,a\n" + rows("{x},{y}", range(1200)) + "\nt,c\n" + rows("{x},0", range(400_000))
    assert_line(symfit.fit("a = m*t+b", save(tmp_path, text)), 1200)


def test_a_shape_that_happens_to_suit_does_not_choose(tmp_path):
    path = save(tmp_path, "t,a,c\n" + rows("{x},{y},1") + "\nlow,high\n1,2\n3,4\n")
    with pytest.raises(SymfitError, match="2 tables"):
        symfit.fit(LINE, path)


def test_tables_are_joined_on_the_headers_that_they_share(tmp_path):
    text = "t,a,v\n" + rows("{x},0,{y}") + "\nv,t\n" + rows("{y},{x}") + "\np,q\n" + rows("{x},5")
    fit = symfit.fit("v = m*t+b", save(tmp_path, text), table="all")
    assert_line(fit, 16)
    assert "left out table 3" in fit.notes[-1]


def test_a_header_called_table_is_a_column(tmp_path):
    path = save(tmp_path, "table,x,y\n" + rows("p,{x},{y}") + rows("q,{x},{y}"))
    assert list(symfit.fit_many(LINE, path, by="table").groups) == ["p", "q"]


@pytest.mark.parametrize("saved", [str.encode, lambda t: gzip.compress(t.encode("utf-16"))])
def test_many_tables(tmp_path, either_way, saved):
    text = "".join(f"Cycle {k}\r\nx,y\r\n" + rows("{x},{y}\r", slope=k) for k in range(1, 61))
    fits = symfit.fit_many(LINE, save(tmp_path, saved(text)), by="table")
    assert dict(zip(fits.groups, fits.params["m"].round(6))) == {str(k): k for k in range(1, 61)}


def test_each_of_several_files_has_its_table_chosen(tmp_path):
    first = save(tmp_path, "p,q\n" + rows("{x},5") + "\nt,a\n" + rows("{x},{y}"), "1.csv")
    second = save(tmp_path, across("t", slope=1, offset=0) + across("a"), "2.csv")
    assert_line(symfit.fit("a = m*t+b", [first, second]), 16)


@pytest.mark.parametrize("n", [8, 1200])
def test_workers_choose_as_the_command_does(tmp_path, either_way, n):
    path = save(tmp_path, two_tables("t,a\n", "\nt,c\n", range(n)))
    assert_line(symfit.fit("c = m*t+b", ClusterSource(path, ReadOptions())), n, slope=3)
    assert_line(symfit.fit("a = m*t+b", ClusterSource(path, ReadOptions())), n)
    fits = symfit.fit_many(LINE, ClusterSource(path, ReadOptions()), by="table")
    assert fits.params["m"] == pytest.approx([2, 3])
    with pytest.raises(SymfitError, match="2 tables"):
        symfit.fit(LINE, ClusterSource(path, ReadOptions()), x=1, y=2)


def test_the_command_and_a_file_to_predict_at(tmp_path, command):
    path = save(tmp_path, two_tables("t,a\n", "\nt,c\n", X))
    points = save(tmp_path, across("t", slope=100, offset=0) + across("other"), "at.csv")
    ran = command("c = m*t+b", path, "--predict", points)
    assert ran.status == 0 and "2401" in ran.out
    ran = command(LINE, path)
    assert ran.status == 2 and "--table 1" in ran.err and "2. lines 11-19, 8 rows" in ran.err


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("x,y\n" + rows("{x},{y}") + "ERR,ERR\n" + rows("{x},{y}"), 10),
        ("x,y\n" + rows("{x},{y}") + "lost,OVER\n" + rows("{x},{y}", range(10, 15)), 10),
        ("x,y\n" + rows("{x},{y}") + "\n9,ND\n10,ND\n11,ND\n", 11),
        ("g,x,y\n" + rows("a,{x},{y}") + "\nb,ND,BLQ\n" + rows("b,{x},{y}"), 11),
        ("g,x,y\n" + rows("S{x},{x},{y}") + "\nT,ND,ND\n" + rows("U{x},{x},{y}"), 11),
    ],
)
def test_a_faulty_row_does_not_end_a_table(tmp_path, text, line):
    with pytest.raises(SymfitError, match=f"line {line}, column"):
        symfit.fit(LINE, save(tmp_path, text), x="x", y="y")


@pytest.mark.parametrize("between", ["\n", "# pause\n", ",,\n", "ctl,,\n\n"])
def test_an_interruption_loses_no_labelled_rows(tmp_path, between):
    text = "id,x,y\n" + between.join(rows(f"{label},{{x}},{{y}}") for label in ("7", "ctl", "8"))
    assert_line(symfit.fit(LINE, save(tmp_path, text), x="x", y="y"), 24)


def test_a_table_is_not_turned_for_its_shape_alone(tmp_path):
    path = save(tmp_path, "sample,p,q,r,s\nS1,1,2,3,4\nS2,3,5,7,9\n")
    with pytest.raises(SymfitError, match="transpose= if each of its 3 rows"):
        symfit.fit(LINE, path)
    assert_line(symfit.fit(LINE, path, transpose=True), 4)


def test_a_slip_in_a_name_lists_the_rows_of_a_sideways_table(tmp_path):
    with pytest.raises(SymfitError, match="The columns are: 1 'time', 2 'A1', 3 'A2'"):
        symfit.fit(LINE, save(tmp_path, across("time") + across("A1") + across("A2")), y="B1")


def test_a_summary_label_on_two_lines(tmp_path):
    assert_line(symfit.fit(LINE, save(tmp_path, SAMPLES + '"Kaikki\nyht.",36,80\nBlank,0,1\n')), 9)


def test_a_bad_cell_of_a_sideways_table_has_its_place(tmp_path):
    path = save(tmp_path, across("t", slope=1) + across("a").replace(",7,", ",oops,"))
    with pytest.raises(SymfitError, match=r"sideways\) position 4, column 'a' \('oops'\)"):
        symfit.fit("a = m*t+b", path)


@pytest.mark.parametrize(
    "comment", ["# measured on Monday", "# y vs x", "# Sample: steel bar", "# scan finished okay."]
)
def test_a_sentence_is_not_a_header(tmp_path, comment):
    table = open_text(tmp_path, f"{comment}\n" + rows("{x} {y} 1"))
    assert list(values(table)) == ["column 1", "column 2", "column 3"]


@pytest.mark.parametrize(
    ("header", "form", "names"),
    [
        ("d,A,,B,", "{x},{y},{y}.5,{x},{x}.1", "d A A B B"),
        ("d,A,,", "{x},{y},{y}.5,{y}.1", "d A A A"),
        ("d,A,,B,", "{x},{y},0.1,{y},0.2", "d A column B column"),
        ("d,A,", "{x},{y},{y}", "d A column"),
    ],
)
def test_blank_headers_beside_replicates(tmp_path, header, form, names):
    table = open_text(tmp_path, f"{header}\n{rows(form)}")
    assert [column.name.split()[0] for column in table.columns] == names.split()


@pytest.mark.parametrize("option", [{"table": 0}, {"table": "two"}, {"transpose": "yes"}])
def test_bad_options(tmp_path, option):
    with pytest.raises(SymfitError, match=f"{next(iter(option))}="):
        open_text(tmp_path, rows("{x},{y}"), **option)


def test_a_table_in_memory_is_not_turned():
    with pytest.raises(SymfitError, match="transpose= is for text files"):
        symfit.fit(LINE, {"x": [1, 2, 3], "y": [3, 5, 7]}, transpose=True)


SAMPLES = "s,x,y\n" + rows("S{x},{x},{y}")


@pytest.mark.parametrize(
    "footer",
    [
        "Mean,4.5,10\nStdev,2.45,4.9\nSEM,0.87,1.7\nCV,54,49",
        "Total sales,36,80",
        "All,36,80",
        "SEM,1,1",
        "Mittelwert,4.5,10\nStabw.,1,1",
        "Jumla,36,80\nWastani,4.5,10\nMtawanyiko,2.449,4.899",
        "Keskihajonta,2.29,4.58",
        "Suurin,8,17",
        ",36,80",
        "\n平均,4.5,10",
    ],
)
def test_summary_rows_are_dropped_and_each_is_reported(tmp_path, footer):
    fit = symfit.fit(LINE, save(tmp_path, f"{SAMPLES}{footer}\n"))
    assert_line(fit)
    lines = [number for number, line in enumerate(footer.split("\n"), 10) if line]
    assert [int(re.search(r"skipped line (\d+)", note)[1]) for note in fit.notes] == lines


@pytest.mark.parametrize(
    "text",
    [
        SAMPLES + "S9,4.5,10\n",  # values alone
        "s,x,y\n" + rows("a,{x},{y}") + rows("b,{x},{y}"),  # a group with the same extremes
        "s,x,y\n" + rows("a,{x},{y}") + rows("b,{x},{y}") + "z,1,3\n",  # a group of one row
        "s,x,y\n" + rows("Control,{x},{y}") + rows("Drug,{x},{y}") + "Vehicle,1,3\n",
        SAMPLES + "Control,36,10\n",  # a sum and a mean
        SAMPLES + "Control,4.5,10.4\n",
        SAMPLES + "Max,20,41\n",  # a control
        SAMPLES + "Total Recall,20,41\n",
        SAMPLES + "Mean,4.5,10\nBlank,0,1\n",
        "s,x,y\n" + rows("S{x},{x},{y}", range(1, 4)) + "Rest,6,15\n",  # too few rows above
        "s,x,y\nOslo,1,3\nBergen,2,5\nRome,3,7\nParis,4,9\nLima,10,24\n",
        "s,x,y\nNY,1,3\nND,2,5\nCA,3,7\nTX,4,9\nSD,5,11\n",
    ],
)
def test_rows_of_data_are_kept(tmp_path, text):
    kept = [line for line in text.splitlines()[1:] if not line.startswith("Mean")]
    expected = [float(line.split(",")[1]) for line in kept]
    assert values(open_text(tmp_path, text))["x"] == expected


def test_a_summary_of_more_rows_than_are_sampled(tmp_path, either_way):
    x = np.arange(3000)
    footer = f"Kati,{np.median(x)},{np.median(2 * x + 1)}\nJumla,{x.sum()},{(2 * x + 1).sum()}\n"
    fit = symfit.fit(LINE, save(tmp_path, "s,x,y\n" + rows("S{x},{x},{y}", x) + footer))
    assert_line(fit, 3000)
    assert "line 3002" in fit.notes[0] and "line 3003" in fit.notes[1]


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_merged_cells(tmp_path, suffix):
    import pandas as pd

    index = pd.MultiIndex.from_product([["p", "q"], X], names=["g", "x"])
    y = [slope * x + 1 for slope in (2, 3) for x in X]
    pd.DataFrame({"y": y}, index=index).to_excel(path := tmp_path / f"t.{suffix}")
    fits = symfit.fit_many(LINE, path, by="g")
    assert list(fits.groups) == ["p", "q"] and fits.params["m"] == pytest.approx([2, 3])


def test_merged_headers_and_tables_in_a_sheet(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.active
    for row in ["Plate 7"], ["x", "A", None, "B"], *([x, 2 * x, 2 * x + 2, 0] for x in X):
        sheet.append(row)
    for row in [], ["p", "q"], *([x, 5] for x in X):
        sheet.append(row)
    sheet.merge_cells("A1:D1")
    sheet.merge_cells("B2:C2")
    book.save(path := tmp_path / "t.xlsx")
    assert_line(symfit.fit(LINE, path, x="x", y="A"), 16)
    with pytest.raises(SymfitError, match=r"2\. rows 12-20, 8 rows by 2 columns: 'p', 'q'"):
        symfit.fit(LINE, path, x=1, y=2)
