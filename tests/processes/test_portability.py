"""What goes wrong on Windows, brought about here on any system."""

import _thread
import io
import os
import sys
import threading
from contextlib import redirect_stdout

import pytest

import symfit
from symfit.codegen import kernel
from symfit.solve.threads import share_out

CODE_PAGES = ["cp1252", "cp936"]
ROWS = [(1, 2.1), (2, 3.9), (3, 6.2), (4, 7.8), (5, 10.1), (6, 12.2)]


@pytest.fixture
def table(tmp_path):
    lines = [f"{label},{x},{y}" for label in ("甲", "乙") for x, y in ROWS]
    (tmp_path / "table.csv").write_text("\n".join(["批,x,y", *lines]), "utf-8")
    return tmp_path / "table.csv"


@pytest.mark.parametrize("page", CODE_PAGES)
def test_the_command_redirects_utf_8(process, command, table, page):
    settings = os.environ | {"PYTHONIOENCODING": page}
    words = "m*x+b", table, "--by", "批"
    ran = process("-m", "symfit", *words, env=settings)
    assert ran == command(*words) and all(each in ran.out for each in "²±甲")
    assert "丙" in process("-m", "symfit", "m*x+b", table, "--by", "丙", env=settings).err


def printed(value, page):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), page)) as stream:
        print(value, flush=True)
    return stream.buffer.getvalue().decode(page)


def test_python_prints_what_the_code_page_has_and_spells_out_the_rest(table):
    fits = symfit.fit_many("m*x+b", table, by="批")
    assert all(each in printed(fits, "cp1252") for each in ("R²", "±", r"\u7532", r"\u4e59"))
    assert all(each in printed(fits, "cp936") for each in ("R2", "±", "甲", "乙"))
    assert "R2" in printed(symfit.fit("m*x+b", table), "cp936")
    for by in ({}, {"by": "批"}):
        assert "dAICc" in printed(symfit.compare(["m*x+b", "a*x"], table, **by), "cp1252")


def share_between_two(job):
    has_begun = threading.Event()

    def work(_):
        if threading.current_thread() is threading.main_thread():
            has_begun.wait()
        else:
            has_begun.set()
            job()

    share_out(work, range(2), threads=2)


@pytest.mark.parametrize("wait", [lambda job: kernel._in_background([job]), share_between_two])
def test_ctrl_c_is_heard_while_another_thread_works(wait, listening):
    """As on Windows, `interrupt_main` does not wake a thread that waits for a lock."""
    is_released, has_ended = threading.Event(), threading.Event()

    def job():
        threading.Timer(0.1, _thread.interrupt_main).start()
        is_released.wait(20)
        has_ended.set()

    with pytest.raises(KeyboardInterrupt):
        wait(job)
    assert not has_ended.is_set()
    is_released.set()


@pytest.mark.skipif(sys.platform != "win32", reason="others replace a file that is open")
def test_an_output_that_is_open_elsewhere(command, table):
    with table.with_name("out.csv").open("w") as held:
        ran = command("m*x+b", table, "--output", held.name)
    assert ran.status == 2 and "Close it in other programs" in ran.err
    assert sorted(path.name for path in table.parent.iterdir()) == ["out.csv", "table.csv"]
