import shutil
import string
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt

from rechw.experiments import Dataset, compare

X = np.array([[0.0], [2], [10], [12]])
METHODS = {"good": lambda X, k: [0, 0, 1, 1], "poor": lambda X, k: [0, 1, 0, 1]}
NAMES = [
    string.punctuation,
    r"a\|b|c\\",
    "[x](y) <b>&amp;</b> **z** _u_ `c` ~~s~~ $m$",
    r"*\input{x}% é--,,",
]


def awkward_comparison():
    datasets = {name: Dataset(X * 1e6, labels=[0, 0, 1, 1]) for name in [*NAMES, "two\nlines"]}
    return compare(datasets, dict.fromkeys(NAMES, METHODS["poor"]), 2)


def test_the_figures(tmp_path):
    compare({"line": X}, METHODS, 2, k=2).save(tmp_path)
    header, _, good, poor = (tmp_path / "summary.md").read_text("utf-8").splitlines()[:4]
    assert header == "| Data set | K | Method | Lowest SSE | SSE | Gap% | Seconds |"
    assert good.startswith("| line | 2 | good | 4 | **4 ± 0** | 0.000 |")
    assert poor.startswith("| line | 2 | poor | 100 | 100 ± 0 | 2400.000 |")
    latex = (tmp_path / "summary.tex").read_text("utf-8")
    assert r"line & 2 & good & 4 & \textbf{\boldmath 4 $\pm$ 0} & 0.000 &" in latex
    assert r"line & 2 & poor & 100 & 100 $\pm$ 0 & 2400.000 &" in latex


def test_names_stay_text_in_markdown():
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(awkward_comparison().to_markdown())
    )
    cells = [token.children for token in tokens if token.type == "inline"][:-1]
    rows = [cells[start : start + 9] for start in range(9, len(cells), 9)]
    shown = [[[(part.type, part.content) for part in row[i]] for i in (0, 2)] for row in rows]
    assert shown == [
        [[("text", dataset)], [("text", method)]]
        for dataset in [*NAMES, r"two\nlines"]
        for method in NAMES
    ]


def test_names_stay_text_in_latex():
    latex = awkward_comparison().to_latex()
    assert r"{*}\textbackslash{}input\{x\}\% é-{}-,{}, & 2 & {[}x{]}(y) \textless{}b" in latex
    assert r"& 1$\times 10^{14}$ &" in latex
    assert r"& $-$0.5 $\pm$ 0 \\" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    awkward_comparison().save(tmp_path)
    document = r"\documentclass{article}\begin{document}\input{summary}\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout
