"""The manual's examples run, and say what the product does."""

import ast
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

ROOT = Path(__file__).parent.parent
ANYWHERE = [path.stem for path in (ROOT / "symfit").glob("[a-z]*.py")]
JOBS_PAGE = ROOT / "docs/jobs.md"
JOBS = JOBS_PAGE.read_text("utf-8").split("\n## ")[1:]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.filterwarnings("error::symfit.FitWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page != JOBS_PAGE], ids=lambda p: p.name
)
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


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.partition("\n")[0])
def test_a_worked_job_prints_and_draws_what_the_page_shows(job, command, tmp_path):
    words = shlex.split(re.search(r"^symfit (.*)", job, re.M)[1])
    place = words.index("--plot") + 1
    name, words[place] = words[place], tmp_path / words[place]
    ran = command(*words)
    assert (ran.status, ran.err) == (0, "")
    shown = re.search(r"```text\n(.*?)```", job, re.S)[1]
    assert not set(shown.splitlines()) - set(ran.out.splitlines())
    assert f'src="jobs/{name}"' in job
    assert imread(tmp_path / name).shape == imread(ROOT / "docs/jobs" / name).shape


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\(([^)#]*\.md|(?=#))(?:#([^)]+))?\)", prose):
        target = (page.parent / name if name else page).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", target.lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, (name, anchor)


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
