"""Whole processes against a script that fits scikit-learn once, and RecHW against ten starts."""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from statistics import median

from harness import Arena, describe_machine, outcome, print_table, thread_environment, verdict
from instances import DATA_FOLDER, load_set
from tools import timed

SKLEARN_SCRIPT = """
import sys, numpy, sklearn.cluster
print(sklearn.cluster.KMeans(50, random_state=0).fit(numpy.loadtxt(sys.argv[1])).inertia_)
"""
PAPER_SETS = {"a3": 50, "s4": 15, "birch1": 100, "birch2": 100}


def process_rows(options):
    rechw = Path(sysconfig.get_path("scripts")) / "rechw"
    a3 = options.data / "raw" / "a3.txt"
    fit = [rechw, "fit", a3, "-k", "50"]
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = {**thread_environment(options.threads), "NUMBA_CACHE_DIR": empty_cache}

        def run(command):
            return timed(
                subprocess.run, command, env=environment, check=True, capture_output=True, text=True
            )

        first, first_seconds = run(fit)
        commands = [[sys.executable, "-c", SKLEARN_SCRIPT, a3], fit, [rechw, "--help"]]
        rounds = [[run(command)[1] for command in commands] for _ in range(options.repeats)]
    script, warm, help_seconds = map(median, zip(*rounds, strict=True))
    yield ratio_row("`rechw fit` on A3, warm cache", warm, script, 1)
    yield ratio_row("`rechw fit` on A3, first run", first_seconds, script, 8)
    yield "The first run says that it compiles", "", "", "", "", verdict("ompil" in first.stderr)
    yield ratio_row("`rechw --help`", help_seconds, script, 0.3)


def paper_rows(options):
    with Arena(options.threads) as arena:
        for name in options.sets:
            X = load_set(options.data, name)
            ours, theirs = (
                outcome(arena.run(tool, X / X.max(), PAPER_SETS[name], options.seeds))
                for tool in ("rec-hw", "sklearn10")
            )
            yield ratio_row(f"RecHW on {name}, against ten starts", ours.seconds, theirs.seconds, 1)


def ratio_row(case, ours, theirs, limit):
    ratio = ours / theirs
    return (
        case,
        f"{ours:.3f}",
        f"{theirs:.3f}",
        f"{ratio:.2f}x",
        f"{limit}x",
        verdict(ratio <= limit),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["processes", "paper"])
    parser.add_argument("--sets", nargs="+", choices=PAPER_SETS, default=list(PAPER_SETS))
    parser.add_argument("--repeats", type=int, default=5, help="of each process")
    parser.add_argument("--seeds", type=int, default=2, help="of each RecHW fit")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--data", type=Path, default=DATA_FOLDER)
    options = parser.parse_args()
    parts = {"processes": process_rows, "paper": paper_rows}
    print_table(
        f"Start-up and the paper's algorithm ({describe_machine(options.threads)})",
        ["Case", "rechw, s", "scikit-learn, s", "Ratio", "At most", "Verdict"],
        (row for name in parts if options.only in (None, name) for row in parts[name](options)),
    )


if __name__ == "__main__":
    main()
