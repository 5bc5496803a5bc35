"""Run one fit of each kind on other platforms, and compare the numbers with this machine's.

    python -m platforms WORK                    every platform
    python -m platforms WORK windows arm        some of them
    python -m platforms WORK arm --only ode     some of the fits
    python -m platforms WORK lowest --pytest tests/test_docs.py -x

It needs Linux on x86-64, with git, micromamba, uv, and Debian's binutils, qemu-user, wine, wine64.
The folder WORK keeps each platform's Python and compiled code, so a second run is quicker. A first
one takes a minute or two on each, and ten under qemu.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE, STDOUT

from platforms.machines import ROOT, Linux, call, machines

# Sums round differently with the width of a vector, so a solver may stop a step sooner or later.
_TOLERANCE = 1e-6


def build_wheel(source: Path) -> Path:
    """From a copy, since setuptools would pack what an earlier build left in the checkout."""
    shutil.rmtree(source, ignore_errors=True)
    listing = "git ls-files -z --cached --others --exclude-standard"
    for name in subprocess.check_output(listing.split(), cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    call("uv", "build", "--quiet", "--wheel", source)
    return next(source.glob("dist/*.whl"))


def lines_of(machine: Linux, folder: Path, *words: object) -> Iterator[str]:
    """What the platform's Python prints. Its streams are pipes, since Wine refuses some files."""
    cache = str(machine.home / "cache")
    settings = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    settings |= machine.settings | {"SYMFIT_CACHE_DIR": cache, "SYMFIT_TEST_CACHE": cache}
    command = [*machine.command, *map(str, words)]
    with subprocess.Popen(
        command, cwd=folder, env=settings, stdin=PIPE, stdout=PIPE, stderr=STDOUT
    ) as child:
        assert child.stdin and child.stdout
        child.stdin.close()
        yield from (line.decode(errors="replace").rstrip() for line in child.stdout)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)


def difference(numbers: list[float], expected: list[float]) -> float:
    """The largest, as a share of the larger number."""
    if len(numbers) != len(expected) or not all(map(math.isfinite, numbers + expected)):
        return math.inf
    shares = (abs(a - b) / max(abs(a), abs(b)) for a, b in zip(numbers, expected) if a != b)
    return max(shares, default=0.0)


def agrees(machine: Linux, only: list[str], expected: dict[str, list[float]]) -> bool:
    """Print a line a fit. The first machine fills `expected`."""
    folder = machine.home / "données 数据"  # a name that no Windows code page holds
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "examples", folder)
    verdicts = []
    for line in lines_of(machine, folder, "-P", ROOT / "platforms/fits.py", *only):
        if line.startswith("{"):
            ((name, numbers),) = json.loads(line).items()
            share = difference(numbers, expected.setdefault(name, numbers))
            verdicts.append(share <= _TOLERANCE)
            remark = f"differs by {share:.0e}" if share else "the same bits"
            line = f"  {'ok' if verdicts[-1] else 'FAILED':8}{name:20}{remark}"
        print(line, flush=True)
    return all(verdicts)


def run_tests(machine: Linux, source: Path, words: list[str]) -> None:
    for line in lines_of(machine, source, "-m", "pytest", *words):
        print(line, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("platforms", nargs="*", help=", ".join(machines(Path())))
    parser.add_argument("--only", nargs="+", default=[], metavar="FIT", help="as in fits.py")
    parser.add_argument("--pytest", nargs=argparse.REMAINDER, help="run tests instead of the fits")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    known = machines(work)
    names = arguments.platforms or list(known)
    if unknown := set(names) - known.keys():
        parser.error(f"no platform {unknown.pop()}; there are {', '.join(known)}")

    has_tests = arguments.pytest is not None
    source = work / "source"
    wheel, failed = build_wheel(source), []
    expected: dict[str, list[float]] = {}
    for name in dict.fromkeys(names if has_tests else ["native", *names]):
        print(f"\n{name}", flush=True)
        known[name].install(wheel, has_tests)
        try:
            if has_tests:
                run_tests(known[name], source, arguments.pytest)
            elif not agrees(known[name], arguments.only, expected):
                failed.append(name)
        except subprocess.CalledProcessError:
            failed.append(name)
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nAll passed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
