"""Print the speed table.

Arguments choose the rows whose job or interface holds all of them; `--lead`, those of the manual.
"""

import os
import sys
import warnings
from functools import partial

# These slow NumPy down on some machines, and must be gone before it loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(_name, None)


def _holds(words: list[str], key: tuple[str, str, int]) -> bool:
    label = "{} {} rows={}.".format(*key)
    return all(word in label for word in words)


def main() -> None:
    from benchmarks import (
        command,
        counts,
        errors_in_x,
        features,
        groups,
        harness,
        impedance,
        kinds,
        lead,
        many,
        odes,
        peaks,
        plate,
        single,
    )

    warnings.simplefilter("ignore")
    print(harness.HEADING)
    in_process = single, many, groups, counts, features, peaks, impedance, errors_in_x, kinds
    modules = (*in_process, command, plate, odes)
    entries = {entry[:3]: entry for module in modules for entry in module.entries()}
    words = sys.argv[1:]
    for key in lead.LEAD if words == ["--lead"] else filter(partial(_holds, words), entries):
        print(harness.measure(entries[key]), flush=True)


main()
