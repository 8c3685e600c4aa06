"""Times each public function and command at three sizes, beside the obvious alternative.

python benchmarks/paths.py
python benchmarks/paths.py --only indices files --rows 200 2000 20000 --columns 500 --clusters 40
"""

import argparse
import contextlib
import tempfile
import time
import warnings

from harness import SETTLE_SECONDS, describe_machine, print_table
from path_cases import GROUPS, Workload
from tools import timed

from rechw.workers import thread_count

# A call that took longer than this is not repeated at a larger size.
LONGEST_SECONDS = 3


def seconds(call):
    """The best of up to 20 calls within about 0.3 s."""
    time.sleep(SETTLE_SECONDS)
    times = []
    while sum(times) < 0.3 and len(times) < 20:
        times.append(timed(call)[1])
    return min(times)


def times_by_size(calls):
    """Seconds at each size, as far as there is a call and the one before was quick enough."""
    times = []
    for call in calls:
        if call is None or (times and times[-1] > LONGEST_SECONDS):
            break
        if not times:
            call()  # Compiling and importing are not what is measured.
        times.append(seconds(call))
    return times


def rows(group, workloads):
    tables = [group(workload) for workload in workloads]
    for name in tables[0]:
        ours, theirs = (times_by_size([table[name][side] for table in tables]) for side in (0, 1))
        cells = [f"{1000 * own:,.1f}" for own in ours] + [""] * (len(tables) - len(ours))
        for size, (own, other) in enumerate(zip(ours, theirs, strict=False)):
            cells[size] += f" ({own / other:.2f}x)"
        yield name, *cells, f"{ours[-1] / ours[-2]:.1f}x" if len(ours) == len(tables) else ""


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--rows", nargs=3, type=int, default=[1000, 30_000, 300_000])
    parser.add_argument("--columns", type=int, default=12)
    parser.add_argument("--clusters", type=int, default=15)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine(thread_count(None)))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        workloads = [Workload(size, options.columns, options.clusters) for size in options.rows]
        for name in options.only:
            print_table(
                f"{name}: ms (ratio to the alternative), D = {options.columns}, "
                f"K = {options.clusters}",
                ["Call", *(f"{size:,} rows" for size in options.rows), "Last step"],
                rows(GROUPS[name], workloads),
            )


if __name__ == "__main__":
    main()
