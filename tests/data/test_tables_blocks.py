"""Files read in many blocks give what a single block would, whatever turns up late."""

import csv
import gzip
import io
import random
import threading

import pytest
from table_helpers import labels, microseconds, open_text, use_tiny_blocks, values

from symfit.data.formats.text import table as text_module
from symfit.errors import SymfitError

ROWS = "".join(f"{i},{2 * i},a\n" for i in range(1500))


def random_table(rng):
    """Return the bytes of a table in a random dialect, its values, and its labels if it has any."""
    sep = rng.choice([",", ";", "\t", " "])
    decimal = rng.choice(".,")
    grouping = rng.choice(["", "", "\u00a0", "," if decimal == "." else "."])
    width, length = rng.randint(2, 4), rng.choice([4, 12, 150])
    has_header, has_labels = rng.random() < 0.8, rng.random() < 0.5
    markers = ["NA", "n/a", "NaN", "#N/A"] + [""] * (sep != " ")
    words = ["oak", "fir tree", "a;b", "c, d", "Éa"] + ['5" pin', "two\nlines"] * (sep != " ")
    words = rng.sample(words, 2)
    rarely = rng.choice([0, 0.01, 0.1])

    def spell(number):
        if number is None:
            return rng.choice(markers)
        text = f"{number:_.2f}".replace(".", decimal).replace("_", grouping)
        return text.replace("-", "−") if rng.random() < rarely else text

    numbers = [[rng.randint(-(10**6), 10**6) / 100 for _ in range(width)] for _ in range(length)]
    for row in numbers[2:]:
        if rng.random() < rarely:
            row[rng.randrange(width)] = None
    tags = [rng.choice(words) for _ in numbers]
    names = [f"v{i}" if has_header else f"column {i + 1}" for i in range(width)]
    padding = [""] * (sep != " " and rng.random() < 0.2)
    line_end = rng.choice(["\n", "\r\n", "\r"])
    out = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])

    def write(cells):
        line = io.StringIO()
        csv.writer(line, delimiter=sep, quoting=quoting).writerow(cells + padding)
        out.write(line.getvalue().removesuffix("\r\n") + line_end)

    out.write(rng.choice(["", f"# made by the logger in room four{line_end}"]))
    if has_header:
        out.write(rng.choice(["", f"Results{line_end * 2}", f"Points:{sep}{length}{line_end}"]))
        write(names + ["tag"] * has_labels)
        if rng.random() < 0.3:
            write(["kg"] * width + ["-"] * has_labels)
    for row, tag in zip(numbers, tags):
        write([spell(number) for number in row] + [tag] * has_labels)
        if rng.random() < rarely:
            out.write(rng.choice(["", "# pause", sep * (width - 1 + has_labels)]) + line_end)
    if rng.random() < 0.3:
        write(["Total"] + [spell(1.5)] * (width - 1))
    content = out.getvalue().encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    content = gzip.compress(content) if rng.random() < 0.2 else content
    return content, dict(zip(names, map(list, zip(*numbers)))), tags if has_labels else None


@pytest.mark.parametrize("in_blocks", [False, True])
def test_random_dialects_read_back(tmp_path, monkeypatch, in_blocks):
    if in_blocks:
        use_tiny_blocks(monkeypatch)
    for seed in range(200):
        content, numbers, tags = random_table(random.Random(seed))
        table = open_text(tmp_path, content)
        assert values(table) == numbers, seed
        assert tags is None or labels(table, len(numbers)) == tags, seed


@pytest.mark.parametrize(("sep", "late"), [(",", "2.6"), (";", "2.6"), (";", "2,6"), (" ", "2,6")])
def test_a_fraction_and_a_gap_after_100_000_integers(tmp_path, sep, late):
    integers = "".join(f"{i}{sep}{i}\n" for i in range(100_000))
    table = open_text(tmp_path, f"x{sep}y\n{integers}1{sep}{late}\n2{sep}NA\n")
    assert values(table)["y"] == [*range(100_000), 2.6, None]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_late_cells_have_their_real_line(tmp_path, monkeypatch, line_end):
    use_tiny_blocks(monkeypatch)
    text = f'Title\nx,y,z\n{ROWS}\n,,\n# pause\n1500,2,"a\nb"\n{ROWS}1,CELL,a\n{ROWS}'
    text = text.replace("\n", line_end)
    table = open_text(tmp_path, text.replace("CELL", "inf"))
    assert len(values(table)["y"]) == len(labels(table, 2)) == 4502
    assert table.locate(3001, 1).endswith("line 3008, column 'y' ('inf')")
    assert table.progress > 0.5
    with pytest.raises(SymfitError, match=r"line 3008, column 'y' \('oops'\)"):
        values(open_text(tmp_path, text.replace("CELL", "oops")))


@pytest.mark.parametrize(
    ("line", "message"),
    [('1,2,"a', "line 1502 opens a quote"), ("1,2,3,a", "line 1502 .* 4 cell"), ("1", "line 1502")],
)
def test_a_late_broken_line_swallows_nothing(tmp_path, monkeypatch, line, message):
    use_tiny_blocks(monkeypatch)
    with pytest.raises(SymfitError, match=message):
        values(open_text(tmp_path, f"x,y,z\n{ROWS}{line}\n{ROWS}"))


def test_a_late_ambiguous_number_is_not_guessed(tmp_path, monkeypatch):
    use_tiny_blocks(monkeypatch)
    with pytest.raises(SymfitError, match="line 1502.*decimal="):
        values(open_text(tmp_path, f"x,y,z\n{ROWS}1,1.200,a\n{ROWS}".replace(",", ";")))


def test_late_bytes_of_another_encoding_spoil_only_labels(tmp_path):
    table = open_text(tmp_path, f"x,y,z\n{ROWS * 30}1,2,é\n".encode("cp1252"))
    assert len(values(table)["x"]) == 45_001
    with pytest.raises(SymfitError, match="encoding='cp1252'"):
        labels(table, 2)


def test_the_whole_column_settles_the_order_of_dates(tmp_path, monkeypatch):
    use_tiny_blocks(monkeypatch)
    table = open_text(tmp_path, "t,y\n" + "01/02/2024,1\n" * 1500 + "13/02/2024,1\n")
    assert values(table)["t"] == microseconds(*["2024-02-01"] * 1500, "2024-02-13")


@pytest.mark.parametrize("date", ["2024-02-01 10:00:00.5", "2024-02-01T12:00:00.5+02:00"])
def test_iso_dates_in_blocks(tmp_path, monkeypatch, date):
    use_tiny_blocks(monkeypatch)
    table = open_text(tmp_path, "t,y\n" + f"{date},1\n,2\n" * 200)
    assert values(table)["t"] == [*microseconds("2024-02-01T10:00:00.5"), None] * 200


def test_a_large_file_streams_and_stops_when_closed(tmp_path, monkeypatch):
    use_tiny_blocks(monkeypatch)
    monkeypatch.setattr(text_module, "LARGE_BYTES", 100_000)
    assert not open_text(tmp_path, "x,y,z\n" + ROWS).large
    table = open_text(tmp_path, "x,y,z\n" + ROWS * 10)
    assert table.large
    chunks = table.numbers([1, 0])
    assert [column[:3].tolist() for column in next(chunks)] == [[0, 2, 4], [0, 1, 2]]
    chunks.close()
    assert 0 < table.progress < 0.1
    assert not any(thread.name.startswith("symfit-read") for thread in threading.enumerate())
