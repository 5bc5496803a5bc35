"""The manual's examples run, and say what the product does."""

import ast
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ANYWHERE = ("distributions", "errors", "files", "lazy", "noise", "progress")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.filterwarnings("error::symfit.FitWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples_on_a_page(page, command, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "line", raising=False)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        for words in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
            assert words[0] == "symfit"
            ran = command(*words[1:])
            assert ran.status == 0, ran.err


def test_the_readme_shows_the_report_of_its_first_command(command):
    readme = PAGES[0].read_text("utf-8")
    words = shlex.split(re.search(r"\.venv/bin/symfit (.*)", readme)[1])
    assert f"```text\n{command(*words).out}```" in readme


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("use_command.py", "converged: sales in 2022 of 7253.09"),
        ("use_module.py", "after one Gauss-Newton step: error 257.2191"),
        ("read_source.py", "# d(model)/d(k)"),
    ],
)
def test_example_programs(program, expected, process):
    ran = process(ROOT / "examples" / program)
    assert ran.status == 0, ran.err
    assert expected in ran.out


def test_imports_follow_the_architecture_page():
    table = re.findall(
        r"^\| `(\w+)/` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M
    )
    assert len(table) == 7
    for folder, allowed in table:
        known = {folder, *ANYWHERE, *re.findall(r"\w+", allowed)}
        for path in (ROOT / "symfit" / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "symfit":
                    assert node.module.split(".")[-1 if node.module == "symfit" else 1] in known, (
                        path
                    )
