"""Race every effort against its rivals, and say which targets are met.

rechw fetch -o rechw-data
python benchmarks/race.py --data rechw-data --save race.json
python benchmarks/race.py --data rechw-data --tools normal sklearn --instances a3 letter --seeds 2
python benchmarks/race.py --tools normal --drawn 7 --without trees
python benchmarks/race.py --load race.json --plot docs/images/race.png
"""

import argparse
import json
import os
import sys
from pathlib import Path

from harness import Arena, describe_machine, outcome, print_table, verdict
from instances import DATA_FOLDER, drawn_instances, held_out_instances, race_instances, set_file
from standings import plot, print_standings
from tools import WITHOUT_RULES

from rechw.methods import EFFORTS
from rechw.search.rules import RULES

RIVALS = ("sklearn", "sklearn10", "intelex", "bkmeans", "flspp", "R")
SLOW_TOOLS = ("high", "sklearn10", "bkmeans", "flspp", "R")


def race(instances, tools, options):
    """Run every tool on every instance. Returns plain values, which --save writes as JSON."""
    results = {"machine": describe_machine(options.threads), "tools": tools, "instances": []}
    with Arena(options.threads) as arena:
        for instance in instances:
            X = instance.load()
            records = {
                tool: arena.run(tool, X, instance.k, seed_count(tool, options)) for tool in tools
            }
            results["instances"].append(
                {
                    "name": instance.name,
                    "shape": [*X.shape, instance.k],
                    "lowest_sse": instance.lowest_sse,
                    "recorded_gaps": instance.recorded_gaps,
                    "records": records,
                }
            )
            print(f"{instance.name} done", file=sys.stderr)
            if options.save:
                options.save.write_text(json.dumps(results) + "\n")
    return results


def seed_count(tool, options):
    return options.seeds or (2 if tool in SLOW_TOOLS else 5)


def thread_scaling(instances, efforts, options):
    """Table rows that compare each effort's time on one thread and on --threads."""
    with Arena(1) as alone, Arena(options.threads) as together:
        for instance in instances:
            X = instance.load()
            for effort in efforts:
                one, many = (
                    outcome(arena.run(effort, X, instance.k, seed_count(effort, options)))
                    for arena in (alone, together)
                )
                speedup = one.seconds / many.seconds
                target = verdict(speedup >= 1.7) if one.seconds > 0.2 else ""
                times = f"{one.seconds:.3f}", f"{many.seconds:.3f}"
                yield instance.name, effort, *times, f"{speedup:.2f}x", target


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    everyone = [*EFFORTS, *RIVALS]
    parser.add_argument("--tools", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--instances", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument("--seeds", type=int, help="default: 5, and 2 for the slow tools")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--data", type=Path, default=DATA_FOLDER, help="as filled by rechw fetch")
    parser.add_argument("--held-out", action="store_true", help="race on other public sets")
    parser.add_argument("--drawn", type=int, metavar="SEED", help="race on generated data")
    parser.add_argument(
        "--without", nargs="+", default=[], choices=sorted(RULES), help="rules to switch off"
    )
    parser.add_argument("--scaling", action="store_true", help="one thread against --threads")
    parser.add_argument("--save", type=Path, metavar="JSON")
    parser.add_argument("--load", type=Path, metavar="JSON", help="report a saved race")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    return parser.parse_args()


def chosen_instances(options):
    """The instances that the options ask for. A public set without a file is left out."""
    if options.drawn is not None:
        return named(drawn_instances(options.drawn), options.instances)
    public = (held_out_instances if options.held_out else race_instances)(options.data)
    chosen = named(public, options.instances)
    present = [each for each in chosen if set_file(options.data, each.name).is_file()]
    missing = ", ".join(each.name for each in chosen if each not in present)
    if not present or (missing and options.instances):
        sys.exit(
            f"{options.data} has no file for {missing}. "
            "Fill a folder with `rechw fetch -o DIR`, and name it with --data DIR."
        )
    if missing:
        print(f"Left out, as {options.data} has no file for them: {missing}", file=sys.stderr)
    return present


def named(instances, names):
    """The instances with these names, or all of them for None."""
    by_name = {instance.name: instance for instance in instances}
    if unknown := set(names or ()) - set(by_name):
        sys.exit(f"unknown instances {sorted(unknown)}; choose from {', '.join(by_name)}")
    return [by_name[name] for name in names or by_name]


def main():
    options = parse_options()
    os.environ[WITHOUT_RULES] = " ".join(options.without)
    if options.scaling:
        efforts = [tool for tool in options.tools if tool in EFFORTS]
        print_table(
            f"Threads ({describe_machine(options.threads)})",
            ["Instance", "Effort", "1 thread, s", "All, s", "Speed-up", "1.7x above 0.2 s"],
            thread_scaling(chosen_instances(options), efforts, options),
        )
        return
    if options.load:
        results = json.loads(options.load.read_text())
    else:
        # Times are ratios to scikit-learn in the same run, so it always takes part.
        baselines = ["sklearn", "sklearn10"] if "high" in options.tools else ["sklearn"]
        tools = list(dict.fromkeys([*options.tools, *baselines]))
        results = race(chosen_instances(options), tools, options)
    print_standings(results)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
