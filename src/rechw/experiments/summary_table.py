"""A comparison's summary as one table: its cells as plain text, in Markdown and in LaTeX."""

import re
from itertools import groupby
from typing import Any, NamedTuple

from rechw.experiments.cases import k_suffix
from rechw.experiments.statistics import TIE_DECIMALS

FEWER_CLUSTERS = "†"

_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|~&$@:]")
_LATEX_SPECIALS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # At the start of a row, the line break before it would take these as its arguments.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        FEWER_CLUSTERS: r"\dag{}",
    }
)


class TableLine(NamedTuple):
    """One method on one data set. `is_best` marks the lowest mean SSE there, and its ties."""

    dataset: str
    k: int
    method: str
    figures: dict[str, str]
    is_best: bool


class SummaryTable:
    """Built from `Comparison.summary()`. A column that is empty in every line is left out.

    Attributes:
        blocks: For each data set, the line of each method.
        headings: Of the figures.
        note: What the figures mean.
    """

    def __init__(self, summary: list[dict[str, Any]]) -> None:
        groups = [list(rows) for _, rows in groupby(summary, lambda row: row["dataset"])]
        self.blocks = [[_line(row, rows) for row in rows] for rows in groups]
        lines = [line for block in self.blocks for line in block]
        self.headings = [
            heading for heading in lines[0].figures if any(line.figures[heading] for line in lines)
        ]
        n_runs = summary[0]["n_runs"]
        self.note = (
            f"Means of {n_runs} runs ± the half-width of their 95% interval."
            if n_runs > 1
            else "One run of each method."
        ) + " The gap is the mean SSE above the lowest SSE of any run on that data set."
        if any(row["fewest_clusters"] < row["k"] for row in summary):
            self.note += f" {FEWER_CLUSTERS} At least one run gave fewer than K clusters."

    def markdown(self) -> str:
        """A GitHub-style table and its note. The lowest mean SSE of each data set is bold."""
        rows = [["Data set", "K", "Method", *self.headings]]
        rows.append(["---", "--:", "---", *["--:"] * len(self.headings)])
        for line in (line for block in self.blocks for line in block):
            figures = dict(line.figures)
            if line.is_best:
                figures["SSE"] = f"**{figures['SSE']}**"
            names = [_as_markdown(line.dataset), str(line.k), _as_markdown(line.method)]
            rows.append([*names, *map(figures.__getitem__, self.headings)])
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{self.note}\n"

    def latex(self) -> str:
        """A `tabular` that needs no package, with the note as a comment for a caption."""
        rows = [f"% {self.note}", rf"\begin{{tabular}}{{lrl{'r' * len(self.headings)}}}", r"\hline"]
        rows.append(_latex_row(["Data set", "$K$", "Method", *map(_as_latex, self.headings)]))
        for block in self.blocks:
            rows.append(r"\hline")
            for line in block:
                figures = {name: _latex_figure(text) for name, text in line.figures.items()}
                if line.is_best:
                    figures["SSE"] = rf"\textbf{{\boldmath {figures['SSE']}}}"
                names = [_as_latex(line.dataset), str(line.k), _as_latex(line.method)]
                rows.append(_latex_row([*names, *map(figures.__getitem__, self.headings)]))
        return "\n".join([*rows, r"\hline", r"\end{tabular}", ""])


def _line(row: dict[str, Any], rivals: list[dict[str, Any]]) -> TableLine:
    mark = FEWER_CLUSTERS if row["fewest_clusters"] < row["k"] else ""
    figures = {
        "Lowest SSE": _rounded(row["best_sse"], 6),
        "SSE": _mean_with_margin(row, "sse", 6) + mark,
        "Gap%": "" if row["gap_percent"] is None else f"{row['gap_percent']:.3f}",
        "avIT": "" if row["n_iter"] is None else _rounded(row["n_iter"], 3),
        "Seconds": _mean_with_margin(row, "seconds", 3),
        "SR%": "" if row["success_percent"] is None else f"{row['success_percent']:.0f}",
        "ARI": _mean_with_margin(row, "ari", 3),
    }
    is_best = row["sse"] <= min(rival["sse"] for rival in rivals) * (1 + 10.0**-TIE_DECIMALS)
    dataset = row["dataset"].removesuffix(k_suffix(row["k"]))
    return TableLine(dataset, row["k"], row["method"], figures, is_best)


def _rounded(value: float, digits: int) -> str:
    return f"{value:,.{digits}g}"


def _mean_with_margin(row: dict[str, Any], measure: str, digits: int) -> str:
    mean, margin = row[measure], row[f"{measure}_margin"]
    if margin is None:
        return "" if mean is None else _rounded(mean, digits)
    is_rounding_error = margin < 1e-12 * abs(mean)
    return f"{_rounded(mean, digits)} ± {0 if is_rounding_error else _rounded(margin, 2)}"


def _on_one_line(text: str) -> str:
    """Line breaks and other control characters as Python would write them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _as_markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", _on_one_line(text))


def _as_latex(text: str) -> str:
    escaped = _on_one_line(text).translate(_LATEX_SPECIALS)
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # TeX would join -- and ,, into one sign.


def _latex_figure(text: str) -> str:
    """Numbers with true minus signs, and with powers of ten in place of `e+06`."""
    powers = re.sub(r"e([-+]\d+)", lambda m: rf"$\times 10^{{{int(m[1])}}}$", _as_latex(text))
    return re.sub(r"^-", "$-$", powers)


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
