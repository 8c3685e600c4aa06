"""The tables, the verdicts and the plot of a race, from its saved results."""

from statistics import fmean, geometric_mean

from harness import outcome, print_table, verdict
from tools import TOOLS

from rechw.methods import EFFORTS

STRONG_RIVALS = ("sklearn10", "bkmeans", "flspp", "R")
# Percent of SSE by which a result may trail a rival's and still count as a tie.
TIE_PERCENT = 0.02
# In the targets of normal and high, any shorter time counts as this long, also scikit-learn's.
FLOOR_SECONDS = 0.02


class InstanceResults:
    """What every tool achieved on one instance of the race."""

    def __init__(self, entry):
        self.name, self.shape, self.records = entry["name"], entry["shape"], entry["records"]
        self.recorded_gaps = entry["recorded_gaps"]
        self.outcomes = {
            tool: means for tool, record in self.records.items() if (means := outcome(record))
        }
        self.lowest = entry["lowest_sse"] or min(
            min(self.records[tool]["sse"]) for tool in self.outcomes
        )

    def gap(self, tool):
        """By how many percent the tool's mean SSE is above the lowest known."""
        return 100 * (self.outcomes[tool].sse / self.lowest - 1)

    def time_ratio(self, tool, baseline="sklearn", floor=0.0):
        return max(self.outcomes[tool].seconds, floor) / max(self.outcomes[baseline].seconds, floor)

    def best_gap(self, rivals):
        """The lowest gap of these rivals, in this run or on record. None if there is neither."""
        measured = [self.gap(tool) for tool in rivals if tool in self.outcomes]
        recorded = [gap for tool, gap in self.recorded_gaps.items() if tool in rivals]
        return min(measured + recorded, default=None)

    def cell(self, tool):
        if tool not in self.outcomes:
            return self.records[tool]
        return f"{self.gap(tool):.3f}%, {1000 * self.outcomes[tool].seconds:,.1f} ms"


def print_standings(results):
    instances, tools = [InstanceResults(entry) for entry in results["instances"]], results["tools"]
    print(results["machine"])
    print_table(
        "Gap to the lowest known SSE, and time (means over seeds)",
        ["Instance", "N x D, K", *(TOOLS[tool].label for tool in tools)],
        (
            [instance.name, "{:,} x {}, {}".format(*instance.shape), *map(instance.cell, tools)]
            for instance in instances
        ),
    )
    print_table(
        "Overall",
        ["Tool", "Instances", "Mean gap", "Worst gap", "Time / one scikit-learn run"],
        (_overall_row(instances, tool) for tool in tools),
    )
    print_table(
        "Targets",
        ["Effort", "Target", "Measured", "Verdict", "Instances that miss"],
        (
            [tool, *row]
            for tool in tools
            if tool in EFFORTS
            for row in _effort_targets(instances, tool)
        ),
    )


def _finished(instances, tool):
    return [instance for instance in instances if tool in instance.outcomes]


def _time_ratio_and_gap(instances, tool):
    """The geometric mean of the time ratios, and the mean gap."""
    ratio = geometric_mean(instance.time_ratio(tool) for instance in instances)
    return ratio, fmean(instance.gap(tool) for instance in instances)


def _overall_row(instances, tool):
    if not (finished := _finished(instances, tool)):
        return TOOLS[tool].label, instances[0].records[tool], "", "", ""
    ratio, gap = _time_ratio_and_gap(finished, tool)
    worst = max(instance.gap(tool) for instance in finished)
    return TOOLS[tool].label, len(finished), f"{gap:.3f}%", f"{worst:.3f}%", f"{ratio:.2f}x"


def _effort_targets(instances, effort):
    if failed := [instance.name for instance in instances if effort not in instance.outcomes]:
        yield "finishes", "", verdict(False), ", ".join(failed)
        instances = _finished(instances, effort)
    gaps = {instance.name: instance.gap(effort) for instance in instances}
    baseline = "sklearn10" if effort == "high" else "sklearn"
    floor = 0.0 if effort == "fast" else FLOOR_SECONDS
    ratios = {instance.name: instance.time_ratio(effort, baseline, floor) for instance in instances}
    time = f"time / {TOOLS[baseline].label}"

    def behind(rivals):
        best = ((instance.name, instance.best_gap(rivals)) for instance in instances)
        return {
            name: 100 * (gaps[name] - gap) / (100 + gap) for name, gap in best if gap is not None
        }

    if effort == "fast":
        yield _target_row("mean gap", gaps, fmean, 0.5, "%")
        yield _target_row(time, ratios, geometric_mean, 0.4, "x")
    elif effort == "normal":
        yield _target_row(
            "most behind the best rival", behind(STRONG_RIVALS), max, TIE_PERCENT, "%"
        )
        yield _target_row("mean gap", gaps, fmean, 0.04, "%")
        yield _target_row(time, ratios, geometric_mean, 0.5, "x")
        yield _target_row(f"worst {time}", ratios, max, 3, "x")
    else:
        yield _target_row("mean gap", gaps, fmean, 0.02, "%")
        yield _target_row("worst gap", gaps, max, 0.1, "%")
        yield _target_row("most behind HG-means", behind(["hgmeans"]), max, TIE_PERCENT, "%")
        yield _target_row(time, ratios, geometric_mean, 3, "x")


def _target_row(name, values, combine, limit, unit):
    """A table row that says whether `combine` of the instances' `values` is within `limit`."""
    target = f"{name} at most {limit}{unit}"
    if not values:
        return target, "", "not measured", ""
    measured = combine(values.values())
    above = sorted((name for name in values if values[name] > limit), key=values.get, reverse=True)
    misses = ", ".join(f"{name} {values[name]:.3g}{unit}" for name in above)
    is_met = measured <= limit
    return target, f"{measured:.3f}{unit}", verdict(is_met), "" if is_met else misses


def plot(results, path):
    """SSE against time, one point for each tool that finished every instance."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    instances = [InstanceResults(entry) for entry in results["instances"]]
    positions = {
        tool: _time_ratio_and_gap(instances, tool)
        for tool in results["tools"]
        if _finished(instances, tool) == instances
    }
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    ours = [positions[effort] for effort in EFFORTS if effort in positions]
    axes.plot([x for x, _ in ours], [y for _, y in ours], color="tab:blue", alpha=0.4)
    for tool, (x, y) in positions.items():
        color = "tab:blue" if tool in EFFORTS else "dimgray"
        axes.scatter(x, y, color=color, s=50, zorder=3)
        # A label goes on the right, unless a neighbour is there.
        is_left = any(x < a < 3 * x and y / 1.5 < b < y * 1.5 for a, b in positions.values())
        axes.annotate(
            TOOLS[tool].label,
            (x, y),
            (-7 if is_left else 7, 3),
            textcoords="offset points",
            ha="right" if is_left else "left",
            color=color,
        )
    axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.3)
    axes.margins(0.14)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}%"))
    axes.set_xlabel("Time, relative to one scikit-learn run (geometric mean)")
    axes.set_ylabel("Mean SSE above the lowest known")
    axes.set_title(f"{len(instances)} data sets; lower and further left is better", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=140)
