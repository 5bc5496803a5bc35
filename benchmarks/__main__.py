"""Print the speed table. Arguments choose the rows whose job or interface holds all of them."""

import os
import sys
import warnings

# These slow NumPy down on some machines, and must be gone before it loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(_name, None)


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
        many,
        odes,
        peaks,
        plate,
        single,
    )

    warnings.simplefilter("ignore")
    print(harness.HEADING)
    in_process = single, many, groups, counts, features, peaks, impedance, errors_in_x, kinds
    for module in (*in_process, command, plate, odes):
        for entry in module.entries():
            label = f"{entry.job} {entry.interface} rows={entry.rows}."
            if all(word in label for word in sys.argv[1:]):
                print(harness.measure(entry), flush=True)


main()
