"""Text tables as people save them: the clean file's values, or a message that says why not."""

import datetime as dt
import math
import re

import numpy as np
import pytest
from table_helpers import labels, microseconds, open_text, spellings, values

from symfit.data.cells.dates import to_microseconds
from symfit.errors import SymfitError, spelled, spelling_for_command

CLEAN = {"x": [1, 2, 3], "y": [-0.5, 760, 1500.25]}
BODY = "1,-0.5\n2,760\n3,1500.25\n"
TEXT = "x,y\n" + BODY

SAME_AS_CLEAN = {
    "clean": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "comma and tab": TEXT.replace(",", ",\t"),
    "single spaces": TEXT.replace(",", " "),
    "aligned": "  x        y\n  1     -0.5\n  2      760\n  3  1500.25\n",
    "aligned by tabs": "x\t\ty\n1\t\t-0.5\n2\t760\n3\t1500.25\n",
    "aligned with labels": "site     x  y\nSan Jose  1  -0.5\nOslo  2  760\nA b  3  1500.25",
    "ruled": "x   y\n--- ---\n1 -0.5\n2 760\n3 1500.25\n-------\n(3 rows)\n",
    "markdown": "| x | y |\n|---|---|\n| 1 | -0.5 |\n| 2 | 760 |\n| 3 | 1500.25 |\n",
    "decimal comma": "x;y\n1;-0,5\n2;760\n3;1500,25\n",
    "decimal comma, spaces": "x y\n1,0 -0,5\n2,0 760,0\n3,0 1500,25\n",
    "decimal comma, quoted": 'x,y\n1,"-0,5"\n2,760\n3,"1500,25"\n',
    "thousands comma": 'x,y\n1,-0.5\n2,760\n3,"1,500.25"\n',
    "thousands point": "x;y\n1;-0,5\n2;760\n3;1.500,25\n",
    "thousands space": "x;y\n1;-0,5\n2;760\n3;1\u202f500,25\n",
    "thousands apostrophe": "x;y\n1;-0.5\n2;760\n3;1'500.25\n",
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "cr cr lf": TEXT.replace("\n", "\r\r\n"),
    "no final line end": TEXT.strip(),
    "dos end of file": TEXT + "\x1a",
    "line breaks in quotes": 'x,note,y\n1,"a\n9,b,9",-0.5\n2,"""c""",760\n3,5" d,1500.25\n',
    "blank rows": "\nx,y\n\n1,-0.5\n   \n2,760\n,\n3,1500.25\n,\n,\n",
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator in rows only": "x,y\n" + BODY.replace("\n", ",\n"),
    "spaces round cells": ' x , y \n 1 , "-0.5" \n2 , 760\n3, 1500.25\n',
    "comments": '# a,"run\n# 1,2\nx,y\n1,-0.5\n# 9,9\n2,760\n3,1500.25\n# end\n',
    "commented header": "# x y\n" + BODY.replace(",", " "),
    "commented header, commas": "# run 4\n#x,y\n" + BODY,
    "title": "Run 5, day 2\n\n" + TEXT,
    "padded title": "Results,\n,\n" + TEXT,
    "export details": "Operator,Ann\nPoints,3\nDate,2024-01-05\nGain,2\nRate,5\n" + TEXT,
    "export details above labels": "Points,3,\nGain,2,\n\nid,x,y\na,1,-0.5\nb,2,760\nc,3,1500.25\n",
    "count above": "3\n" + TEXT,
    "sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "units": "x,y\ns,m/s\n" + BODY,
    "units in brackets": "Title\nx,y\n[widgets],(gadgets)\n" + BODY,
    "units for one column": "x,y\n,kg\n" + BODY,
    "units with digits": "x,y\n1/s,m^2\n" + BODY,
    "group names above": "Input,Output\n" + TEXT,
    "header repeated": "x,y\n1,-0.5\nx,y\n2,760\n3,1500.25\n",
    "totals": TEXT + "Total,2259.75\n",
    "totals under another word": TEXT + "Alle,2259.75\n",
    "totals among labels": "id,x,y\na,1,-0.5\nb,2,760\nc,3,1500.25\nTotal,6,2259.75\nMean,2,753\n",
    "footer": TEXT + "\nSource: Ann, Bob, Cy\nRows:,3\n3 rows selected\n",
    "optional remarks": "x,y,remark\n1,-0.5\n2,760,odd\n3,1500.25\n",
    "spellings": "x,y\n+1,−.5\n2e0,760.\n３,1.50025D+03\n",
    "pandas index": ",x,y\n0,1,-0.5\n4,2,760\n7,3,1500.25\n",
    "R row names": '"x" "y"\n"1" 1 -0.5\n"2" 2 760\n"3" 3 1500.25\n',
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_same_as_clean(tmp_path, form):
    assert values(open_text(tmp_path, SAME_AS_CLEAN[form])) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5\n2,7\n", {"column 1": [1, 2], "column 2": [5, 7]}),
        ("1,5;2,5\n3,5;4,5\n", {"column 1": [1.5, 3.5], "column 2": [2.5, 4.5]}),
        ("1,5 2,5\n3,5 4,5\n", {"column 1": [1.5, 3.5], "column 2": [2.5, 4.5]}),
        ("My first run\n1.5 2\n", {"column 1": [1.5], "column 2": [2]}),
        ("NA,5\n2,7\n3,8\n", {"column 1": [None, 2, 3], "column 2": [5, 7, 8]}),
        ("a,5\nb,7\n", {"column 2": [5, 7]}),
        ("y\n1.5\n2\n", {"y": [1.5, 2]}),
        ("y\n1,5\n2\n", {"y": [1.5, 2]}),
        ('y\n1\n""\n3\n', {"y": [1, None, 3]}),
        ("4\n5\n", {"column 1": [4, 5]}),
        ("Time (s) Volts (V)\n1 2\n", {"Time (s)": [1], "Volts (V)": [2]}),
        ("t, s;U, V\n1,5;2,5\n", {"t, s": [1.5], "U, V": [2.5]}),
        ("nm,10,20\n400,1,2\n500,3,4\n", {"nm": [400, 500], "10": [1, 3], "20": [2, 4]}),
        ("260nm,280nm\n1,2\n3,4\n", {"260nm": [1, 3], "280nm": [2, 4]}),
        (",0,1\n0,5,6\n1,7,8\n", {"0": [5, 7], "1": [6, 8]}),
        ("land,2019,2020\nA,1,2\nB,3,4\n", {"2019": [1, 3], "2020": [2, 4]}),
        ("Group,Details\nyear,sales\n1,2\n", {"year": [1], "sales": [2]}),
        ("Operator,Ann\nT,V\n1,2\n", {"T": [1], "V": [2]}),
        ("wave length power\n1 2\n", {"column 1": [1], "column 2": [2]}),
        ("x,y\n1,5,a\n2,6,b\n", {"x": [1, 2], "y": [5, 6]}),
        ("state,y\nND,1\nNY,2\nSD,4\n", {"y": [1, 2, 4]}),
        ("id,y\na,1\nb,3\nMean,2\nSD,1.4\n", {"y": [1, 3]}),
        ("Na,K\n1,2\n", {"Na": [1], "K": [2]}),
        ("#,y\n1,2\n2,5\n", {"y": [2, 5]}),
        ("id,y\n#1,2\n#2,5\n", {"y": [2, 5]}),
        ("id,y\nmax,2\nmin,5\nmax,7\n", {"y": [2, 5, 7]}),
        ("id,x,y\na,1,2\nb,2,4\nc,3,6\nd,6,12\n", {"x": [1, 2, 3, 6], "y": [2, 4, 6, 12]}),
        ("id,x,y\na,,\nb,1,2\nc,,\n", {"x": [None, 1, None], "y": [None, 2, None]}),
        (",y\n2009,1\n2010,3\n", {"column 1": [2009, 2010], "y": [1, 3]}),
        ('x,y\n1,"1,200"\n2,950\n', {"x": [1, 2], "y": [1200, 950]}),
        ("x;y\n1,5;1.200\n2;950\n", {"x": [1.5, 2], "y": [1200, 950]}),
        ("x,y\n1,inf\n2,-Infinity\n", {"x": [1, 2], "y": [math.inf, -math.inf]}),
    ],
)
def test_other_shapes(tmp_path, text, expected):
    assert values(open_text(tmp_path, text)) == expected


@pytest.mark.parametrize("marker", ["", " ", "NA", "n/a", "NaN", "#N/A"])
def test_missing_values(tmp_path, marker):
    table = open_text(tmp_path, f"x,y\n{marker},1\n2,{marker}\n3,4\n{marker},6\n")
    assert values(table) == {"x": [None, 2, 3, None], "y": [1, None, 4, 6]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('T\n\nx,y,z\n1,2,"a\nb"\n\n2,oops,c\n3,4,d\n', "t.csv line 7, column 'y' ('oops')"),
        ("x,y\noops,1\n2,3\n4,5\n", "line 2, column 'x' ('oops')"),
        ("x,y\n1,2\n2,3\noops,5\n", "line 4, column 'x' ('oops')"),
        ("x,y\n1,2\n2,3\n4,#DIV/0!\n", "line 4, column 'y' ('#DIV/0!')"),
        ("x,y\n1,2\n#REF!,3\n4,5\n", "line 3, column 'x' ('#REF!')"),
        ("x,y\n1,2\nabc,def\n4,5\n6,7\n8,9\n", "line 3, column 'x' ('abc')"),
        ("1x,2\n2,3\n4,5\n", "line 1, column 'column 1' ('1x')"),
        ("y\n1\n2\n3x\n", "line 4, column 'y' ('3x')"),
        ("x,y\n1,2\n2,1_0\n3,4\n", "line 3, column 'y' ('1_0')"),
        ("x,y\n1,2\n3\n4,5\n", "line 3 ('3') has 1 cell"),
        ("x,y\n1,2\n3,4\n5;6\n", "line 4"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 ('3,4,5') has 3 cell"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "names 2 columns on line 1"),
        ("x,y\n1,5,2\n2,5,4\n", "names 2 columns on line 1"),
        ("x,y\n1,5 kg\n2,6 g\n", "line 3, column 'y' ('6 g')"),
        ("id,y\na,1\nb,2\nc,oops\n", "line 4, column 'y' ('oops')"),
        ("id,y\na,oops\nb,2\na,3\n", "line 2, column 'y' ('oops')"),
        ("x,y\n1,2\n3,4\nERR,ERR\n", "line 4, column 'x' ('ERR')"),
        ('x,y,z\n1,2,a\n3,4,"b\n5,6,c\n', "line 3 opens a quote"),
        ("x;y\n1;1,5\n2;2.5\n3;3,5\n", "line 3, column 'y' ('2.5') is not a number with the"),
        ("x\ty\n1\t1,200\n2\t950\n", "decimal="),
        ("t,y\n13/02/2024,1\n02/13/2024,2\n", "line 3, column 't' ('02/13/2024')"),
        ("t,y\n2024-01-01,1\n2024-02-30,2\n2024-03-01,2\n", "line 3, column 't'"),
        ("x,y\n", "no rows of numbers"),
        ("\n\n", "is empty"),
        (bytes(range(256)) * 8, "is not a text table"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, message):
    with pytest.raises(SymfitError, match=re.escape(message)):
        values(open_text(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "options", "python", "command"),
    [
        (
            "x;y\n1;1.200\n2;950\n",
            {},
            "decimal='.' or decimal=',' to",
            "--decimal . or --decimal , to",
        ),
        ("y\n1,5\n2,5\n", {}, "one column, or sep= if", "one column, or --sep if"),
        ("a,b\n1,2\n3,4\n\nx,y,z\n1,2,3\n4,5,6\n", {}, "with table=1,", "with --table 1,"),
        ("t,y\n01/02/2024,1\n03/04/2024,2\n", {}, "dates='dmy' or", "--dates dmy or"),
        ("t,y\n13/02/2024,1\n02/13/2024,2\n", {}, "or pass dates='mdy'.", "it or --dates."),
        ("x,y\n", {}, "sep=, skip= or encoding=", "--sep, --skip or --encoding"),
        (TEXT, {"skip": 9}, "after skip=9.", "after --skip."),
        (TEXT, {"encoding": "x"}, "Unknown encoding='x'.", "Unknown --encoding 'x'."),
        (TEXT, {"sheet": "A"}, "so sheet= does", "so --sheet does"),
    ],
)
def test_each_interface_names_its_own_option(tmp_path, text, options, python, command):
    with pytest.raises(SymfitError) as error:
        values(open_text(tmp_path, text, **options))
    for_python, for_command = spellings(error.value)
    assert python in for_python and "--" not in for_python.partition("t.csv")[2]
    assert command in for_command


def test_a_note_is_worded_where_it_is_shown(tmp_path):
    table = open_text(tmp_path, "x\ty\n1\t1.200\n2\t950\n")
    assert values(table)["y"] == [1.2, 950]
    assert spelled(table.notes[0]).endswith("; decimal= changes that.")
    with spelling_for_command():
        assert spelled(table.notes[0]).endswith("; --decimal changes that.")


def test_limits(tmp_path):
    with pytest.raises(SymfitError, match="longer than 1 MB"):
        open_text(tmp_path, "1" * 3_000_000)
    with pytest.raises(SymfitError, match="more than 20,000 columns"):
        open_text(tmp_path, "1," * 30_000)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;y\n1;1.200\n", {"decimal": ","}, {"x": [1], "y": [1200]}),
        ("x;y\n1;1.200\n", {"decimal": "."}, {"x": [1], "y": [1.2]}),
        ("y\n1,5\n2,5\n", {"decimal": ","}, {"y": [1.5, 2.5]}),
        ("T\n1,5\n", {"sep": ","}, {"column 1": [1], "column 2": [5]}),
        ("x:y\n1:2\n", {"sep": ":"}, {"x": [1], "y": [2]}),
        ("x\ty\n1\t2\n", {"sep": "\\t"}, {"x": [1], "y": [2]}),
        ("7,8\r\n\r\nx,y\r\nfoo,bar\r\n1,2\r\n", {"skip": 2}, {"x": [1], "y": [2]}),
        ("время,y\n1,2\n".encode("cp1251"), {"encoding": "cp1251"}, {"время": [1], "y": [2]}),
    ],
)
def test_options_settle_it(tmp_path, text, options, expected):
    assert values(open_text(tmp_path, text, **options)) == expected


@pytest.mark.parametrize(
    "option",
    [{"sep": ";;"}, {"decimal": "x"}, {"skip": -1}, {"skip": 9}, {"dates": "ymd"}, {"sheet": "a"}]
    + [{"encoding": name} for name in ("nonesuch", "hex", "utf-16")],
)
def test_bad_options_are_named(tmp_path, option):
    with pytest.raises(SymfitError, match=f"{next(iter(option))}="):
        open_text(tmp_path, TEXT, **option)


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("面积,房价", e) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk")]
    + [("x,y", "utf-16-le"), ("时间,温度", "gbk")]
    + [(h, "cp1252") for h in ("Fläche,Preis (€)", "t (µs),T (°C)", "Größe,Gewicht")],
)
def test_encodings(tmp_path, header, encoding):
    table = open_text(tmp_path, f"{header}\n{BODY}".encode(encoding))
    assert values(table) == dict(zip(header.split(","), CLEAN.values()))


def test_skipped_lines_are_reported(tmp_path):
    table = open_text(tmp_path, "My run\nx,y\ns,kg\n" + BODY + "Total,2259.75\n")
    assert values(table) == values(table) == CLEAN
    assert [note.partition("t.csv: ")[2] for note in table.notes] == [
        "skipped 2 lines from line 1 ('My run') above the data.",
        "skipped line 7 ('Total,2259.75') below the data.",
    ]
    assert table.locate(2, 1).endswith("t.csv line 6, column 'y' ('1500.25')")
    clean = open_text(tmp_path, TEXT)
    assert values(clean) and not clean.notes


def test_labels_keep_their_types(tmp_path):
    table = open_text(tmp_path, "a,b,c,d,e\n1,007,x ,0.5,1\n,7,,1,2\n2,8,y,2,blank\n")
    found = [labels(table, column) for column in range(5)]
    assert found == [
        [1, None, 2],
        ["007", "7", "8"],
        ["x", None, "y"],
        [0.5, 1, 2],
        ["1", "2", "blank"],
    ]
    assert type(found[0][0]) is int


@pytest.mark.parametrize(
    ("first", "second", "day_first"),
    [
        ("2024-02-01", "2024/2/13", None),
        ("01/02/2024", "13/02/2024", True),
        ("2/1/24", "2/13/24", False),
        ("01.02.2024", "13.02.2024 00:00", True),
        ("1 Feb 2024", "February 13, 2024", None),
        ("01-Feb-24", "2024年2月13日", None),
        ("2024-02-01T01:30:00+01:30", "2024-02-12 19:00-0500", None),
        ("2024-02-01T00:00:00.000Z", "2/13/2024 12:00:00 AM", False),
    ],
)
def test_dates(tmp_path, first, second, day_first):
    table = open_text(tmp_path, f"t;y\n{first};1\n{second};2\n")
    assert values(table)["t"] == microseconds("2024-02-01", "2024-02-13")
    assert table.day_first(0) is day_first


def test_times_of_day_and_the_dates_option(tmp_path):
    table = open_text(tmp_path, "t,y\n0:30,1\n1:00:01.5 PM,2\n")
    assert values(table)["t"] == [1800e6, 46801.5e6]
    for order, date in ("dmy", "2024-02-01"), ("mdy", "2024-01-02"):
        table = open_text(tmp_path, "t,y\n01/02/2024,1\n", dates=order)
        assert values(table)["t"] == microseconds(date)


def test_dates_to_predict_at():

    (expected,) = microseconds("2024-02-01")
    zoned = dt.datetime(2024, 2, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    for date in "2024-02-01", "1/2/2024", dt.date(2024, 2, 1), zoned, np.datetime64("2024-02-01"):
        assert to_microseconds(date, day_first=True) == expected
        assert to_microseconds([date, date], day_first=True).tolist() == [expected] * 2
    for date, message in ("1/2/2024", "dates="), ("soon", "not a date"), (22, "not a date"):
        with pytest.raises(SymfitError, match=message):
            to_microseconds(date)
