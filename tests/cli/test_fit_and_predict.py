import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import typer

from rechw.cli import COMMANDS, main, progress
from rechw.cli.loading import with_flags
from rechw.methods import METHODS

SHOP = """\
id,note,age,spend,kind
007,"=HYPERLINK(1)",20,100,a
008,,22,110,a
009,late,n/a,500,a
010,,24,120,a
011,,60,900,b
012,,62,910,b
"""
DOCS = Path(__file__).resolve().parents[2] / "docs"
FIT = "fit shop.csv -k 2 --missing drop --scale none"


@pytest.fixture
def rechw(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds shop.csv. Returns its output and its notices."""
    monkeypatch.chdir(tmp_path)
    Path("shop.csv").write_text(SHOP)

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit:
            main(command.split())
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run


def test_the_summary(rechw):
    out, err = rechw(f"{FIT} --truth kind")
    assert "Columns used: age, spend" in err and "id (an identifier" in err
    assert "Rows: 5 (1 left out)" in out and "SSE 260" in out
    assert "proven optimal" in out and "ARI 1.0000" in out
    assert "1 2 40.0% 1.00 stable 61 905" in " ".join(out.split())
    assert "High spend, high age: 40%" in out and "high spend: 905 against 110" in out
    assert "kind: b, 100% against 0% (not in the fit)" in out


def test_json_is_in_original_units(rechw):
    facts = json.loads(rechw(f"{FIT} --scale standard --json").out)
    assert (facts["n_rows"], facts["columns"], facts["k"]) == (5, ["age", "spend"], 2)
    assert (facts["sizes"], facts["converged"]) == ([3, 2], True)
    assert facts["centers"] == [pytest.approx([22, 110]), pytest.approx([61, 905])]
    assert sum(facts["cluster_sse"]) == pytest.approx(facts["sse"])


def test_fit_save_predict_and_refit(rechw):
    rechw(f"{FIT} --scale standard -o fit.csv --save m.rechw")
    lines = Path("fit.csv").read_text().splitlines()
    assert lines[1].startswith("007,'=HYPERLINK(1),20,100,a,0,") and lines[3].endswith(
        "n/a,500,a,,"
    )
    rechw("predict m.rechw shop.csv --missing drop -o again.csv")
    assert Path("again.csv").read_text() == Path("fit.csv").read_text()
    Path("next.csv").write_text("spend;age\n880,5;59\n870;58\n90;19\n")
    assert json.loads(rechw("predict m.rechw next.csv --json").out)["labels"] == [1, 1, 0]
    assert json.loads(rechw("fit next.csv --init m.rechw --json").out)["sizes"] == [1, 2]
    refit = json.loads(rechw("fit fit.csv -k 2 --exclude kind --json").out)
    assert refit["columns"] == ["age", "spend"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method(rechw, method):
    assert json.loads(rechw(f"{FIT} --method {method} --json").out)["sse"] == pytest.approx(260)


def test_every_option_of_every_method_is_offered(rechw):
    offered = rechw("fit --help").out
    for name in {name for options in METHODS.values() for name in options}:
        assert f"--{name.replace('_', '-')}" in offered


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_option(rechw, command):
    offered = re.findall(r"--[a-z-]+", rechw(f"{command.replace('_', '-')} --help").out)
    assert set(offered) <= set(re.findall(r"--[a-z-]+", (DOCS / "commands.md").read_text("utf-8")))


def test_the_tutorial(rechw):
    page = (DOCS / "tutorial.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    printed = [rechw(line.removeprefix("rechw")).out for line in "".join(blocks).splitlines()]
    assert "Recommended: K = 4" in "".join(printed)
    tables = re.findall(r"```text\n((?:Cluster |Rows assigned).*?)```", page, re.DOTALL)
    assert len(tables) == 2 and all(table in "".join(printed) for table in tables)
    assert "Clusters in customers.csv" in Path("report.html").read_text("utf-8")
    assert "<svg" in Path("map.svg").read_text("utf-8")


def test_the_default_seed_is_fixed(rechw):
    Path("line.txt").write_text("\n".join(str(i * i % 997) for i in range(300)))
    command = "fit line.txt -k 20 --method lloyd --init random --json"
    first, again, other = (rechw(command + seed).out for seed in ("", "", " --seed 1"))
    assert first == again and json.loads(first)["sse"] != json.loads(other)["sse"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit shop.csv -k 2 --missing error", "row 4, column 'age' is blank"),
        ("fit shop.csv --name Regulars", "N=NAME"),
        ("fit shop.csv -k 2 --name 2=Regulars", "clusters 0 to 1"),
        ("fit shop.csv --prepare age", "COLUMN=HOW"),
        ("fit shop.csv --prepare age=cube", "unknown preparation"),
        ("fit shop.csv --prepare age=date", "holds no dates"),
        ("fit shop.csv --prepare age=log --scale max", "needs --scale auto"),
        ("fit shop.csv --prepare age=log --exclude age", "not among the features"),
        ("fit shop.csv --text note", "share a word"),
        ("fit shop.csv -k 0", "at least 1"),
        ("fit shop.csv -k 99 --missing drop", "only 5 rows"),
        ("fit nothing.csv -k 2", "no file nothing.csv"),
        (f"{FIT} -o ./shop.csv", "is an input"),
        (f"{FIT} -o out.doc", "cannot tell a format"),
        (f"{FIT} -o nowhere/out.csv", "no folder nowhere"),
        (f"{FIT} -o out.csv --save out.csv", "same name"),
        (f"{FIT} --save c.npy", "would not be a .npy file"),
        (f"{FIT} --report r.pdf", "would not be a .pdf file"),
        (f"{FIT} --method best", "unknown method 'best'"),
        (f"{FIT} --n-swaps 5", "--n-swaps is not an option of the method kmeans"),
        (f"{FIT} --init wild", "neither a file nor"),
        (f"{FIT} --effort most", "effort"),
        (f"{FIT} --scale big", "unknown scaling"),
        ("predict shop.csv shop.csv", "not a rechw model"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(rechw, command, message):
    out, err = rechw(command, status=1)
    assert out == "" and err.splitlines()[-1].startswith("Error: ") and message in err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("shop.csv", SHOP)]


def test_a_column_name_cannot_steer_the_terminal(rechw):
    Path("odd.csv").write_text('"\x1b[2J[bold]a\nb",c\n1.5,2\n9,8\n')
    printed = rechw("fit odd.csv -k 2")
    assert all("\x1b" not in text and r"\x1b[2J[bold]a\nb" in text for text in printed)


def test_ctrl_c_ends_quietly(rechw, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    rechw(f"{FIT} -o out.csv", status=130)
    assert [path.name for path in Path().iterdir()] == ["shop.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_kill_or_a_closed_terminal_leaves_no_scratch_file(rechw, monkeypatch, name):
    number = signal.Signals[name]
    previous = signal.signal(number, signal.SIG_DFL)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(number))
    rechw(f"{FIT} -o out.csv", status=128 + number)
    assert signal.signal(number, previous) is signal.SIG_DFL
    assert [path.name for path in Path().iterdir()] == ["shop.csv"]


def test_the_bar_shows_on_a_terminal_once_work_is_long(monkeypatch):
    for is_terminal, quiet_seconds, is_shown in [
        (True, -1, True),
        (True, 99, False),
        (False, -1, False),
    ]:
        screen = io.StringIO()
        screen.isatty = lambda answer=is_terminal: answer
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", screen)
        monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
        with progress.progress_bar("Clustering") as update:
            update(0.5, 260.0)
        assert ("Clustering, SSE 260" in screen.getvalue()) == is_shown


def test_compiling_is_announced_once(capsys):
    import numba

    progress.announce_compiling.cache_clear()
    for _ in range(2):
        with progress.compile_notice():
            assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("compiling") == 1


def run_and_list_imports(command, stdout=subprocess.DEVNULL):
    arguments = [sys.executable, "-X", "importtime", "-m", "rechw", *command.split()]
    lines = subprocess.run(
        arguments, stdout=stdout, stderr=subprocess.PIPE, text=True
    ).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import")}
    return imported, [line for line in lines if not line.startswith("import")]


def test_help_imports_nothing_heavy():
    imported, notices = run_and_list_imports("--help")
    assert "typer" in imported and not notices
    assert not imported & {"numpy", "polars", "rich"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_a_real_fit_stays_light_and_survives_a_closed_pipe(rechw):
    reader, writer = os.pipe()
    os.close(reader)
    imported, notices = run_and_list_imports(f"{FIT} -o out.csv", writer)
    os.close(writer)
    assert notices[-1] == "Wrote out.csv" and Path("out.csv").exists()
    assert not imported & {"sklearn", "pandas", "matplotlib"}


def test_a_damaged_parquet_file_gets_one_line_and_no_rust_backtrace(tmp_path, capfd):
    path = tmp_path / "data.parquet"
    pl.DataFrame({"a": np.arange(2000.0)}).write_parquet(path, compression="uncompressed")
    content = path.read_bytes()
    path.write_bytes(content[:100] + content[-2000:])  # The footer points past the end.
    with pytest.raises(SystemExit):
        main(["fit", str(path), "-k", "2"])
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("Error: cannot read")


def test_a_name_that_the_terminal_cannot_show_is_spelled_out(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("größe\n1.5\n9\n", "utf-8")
    screen = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", screen)
    with pytest.raises(SystemExit):
        main(["fit", str(tmp_path / "data.csv"), "-k", "2"])
    assert rb"gr\xf6\xdfe" in screen.buffer.getvalue()


def test_a_model_under_any_name_starts_a_refit(rechw):
    rechw(f"{FIT} --save model.json")
    assert "Clusters: 2" in rechw("fit shop.csv --missing drop --init model.json").out


def test_centres_show_the_digits_in_which_they_differ(rechw):
    Path("places.csv").write_text("latitude\n52.52001\n52.52003\n52.52101\n52.52103\n")
    out = rechw("fit places.csv -k 2").out
    assert "52.52002" in out and "52.52102" in out


def test_an_unknown_effort_is_refused_before_the_data_is_read(rechw):
    assert "unknown effort 'best'" in rechw("fit absent.csv -k 2 --effort best", 1).err


def test_predict_says_which_of_two_like_named_columns_it_took(rechw):
    rechw(f"{FIT} --save m.rechw")
    Path("next.csv").write_text("age,spend,spend\n20,100,900\n")
    assert "took the first: spend" in rechw("predict m.rechw next.csv").err


def test_score_points_to_a_later_result_in_the_same_table(rechw):
    rechw(f"{FIT} -o once.csv")
    rechw("fit once.csv -k 3 --missing drop -o twice.csv")
    assert "--labels cluster_2" in rechw("score twice.csv --missing drop").err


def test_blank_truth_and_an_empty_range_of_k_are_named(rechw):
    Path("blank.csv").write_text("a,b,kind\n1,2,\n5,2,\n1,7,\n")
    assert "every true label in 'kind'" in rechw("fit blank.csv -k 2 --truth kind", 1).err
    assert "above --max-k 2" in rechw("choose-k blank.csv --min-k 3 --max-k 2", 1).err


def test_notices_are_in_the_json_and_the_report(rechw):
    printed = rechw(f"{FIT} --json --save m.rechw -o out.csv --report r.html")
    notices = json.loads(printed.out)["notices"]
    assert notices == [line for line in printed.err.splitlines() if line in notices]
    assert "Left out 1 row (4)" in Path("r.html").read_text("utf-8")
    for command in ("predict m.rechw shop.csv", "choose-k shop.csv", "score out.csv"):
        notices = json.loads(rechw(f"{command} --missing drop --json").out)["notices"]
        assert any(line.startswith("Left out 1 row (4)") for line in notices)


def test_keywords_become_options_but_the_users_text_does_not():
    message = "column 'header=True': use header=False, skip_rows=2, missing=\"drop\" or sheet=..."
    expected = "column 'header=True': use --no-header, --skip-rows 2, --missing drop or --sheet"
    assert with_flags(message) == expected


def test_windows_takes_a_name_as_typed(rechw, monkeypatch):
    Path("out1.csv").write_text("mine")
    monkeypatch.setattr(sys, "argv", ["rechw", *FIT.split(), "-o", "out[1].csv"])
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    with pytest.raises(SystemExit, match="0"):
        main()
    assert Path("out1.csv").read_text() == "mine" and Path("out[1].csv").exists()


def test_trimmed_rows_are_counted_apart_and_predicted_alike(rechw):
    Path("far.csv").write_text(SHOP + "013,,61,90000,b\n")
    fit = "fit far.csv -k 2 --missing drop --scale none --trim 0.17"
    facts = json.loads(rechw(f"{fit} --save m.rechw --report r.html --plot p.svg --json").out)
    assert (facts["sizes"], facts["n_dropped"], facts["n_trimmed"]) == ([3, 2], 1, 1)
    assert facts["sse"] == pytest.approx(260) == sum(facts["cluster_sse"])
    assert not facts["proven_optimal"] and "1 outlier" in Path("r.html").read_text("utf-8")
    assert "(1 left out, 1 trimmed as outliers)" in rechw(fit).out
    again = json.loads(rechw("predict m.rechw far.csv --missing drop --json").out)
    assert (again["labels"], again["n_trimmed"]) == ([0, 0, -1, 0, 1, 1, -1], 1)
    assert "--trim is not an option of the method lloyd" in rechw(f"{fit} --method lloyd", 1).err


def test_cosine_goes_by_direction_in_fit_predict_and_refit(rechw):
    Path("rays.csv").write_text("a,b\n1,0.1\n90,0.5\n50,2\n0.1,1\n1,80\n")
    facts = json.loads(rechw("fit rays.csv -k 2 --metric cosine --save m.rechw --json").out)
    assert (facts["sizes"], facts["proven_optimal"]) == ([3, 2], False)
    assert sum(facts["cluster_sse"]) == pytest.approx(facts["sse"])
    again = json.loads(rechw("predict m.rechw rays.csv --json").out)
    assert again["labels"] == [0, 0, 0, 1, 1] and again["sse"] == pytest.approx(facts["sse"])
    assert "Sum of 1 - cos" in rechw("fit rays.csv --init m.rechw").out
    curves = json.loads(rechw("choose-k rays.csv --metric cosine --max-k 2 --json").out)
    assert curves["sse"][1] == pytest.approx(facts["sse"])


def test_a_table_needs_no_options_now_or_next_month(rechw):
    rechw("generate customers -o now.csv")
    rechw("generate customers --rows 300 --seed 1 -o next.csv")
    facts = json.loads(rechw("fit now.csv --name 0=Regulars --save m.rechw --json").out)
    assert (facts["k"], facts["natural_groups"], facts["kept"]) == (4, True, None)
    assert min(facts["stability"]) > 0.95 and facts["names"][0] == "Regulars"
    out, err = rechw("predict m.rechw next.csv -o out.csv")
    assert "In the fit" in out and f"{facts['sizes'][0] / 1200:.1%}  Regulars" in out
    assert "Drift" not in err
    written = pl.read_csv("out.csv").filter(cluster=0)
    assert set(written["cluster_name"]) == {"Regulars"}
    refit = json.loads(rechw("fit out.csv --init m.rechw --json").out)
    assert refit["kept"] > 0.98 and refit["names"] == facts["names"]
    assert "keep their cluster" in rechw("fit next.csv --init m.rechw").out
    assert json.loads(rechw("choose-k now.csv --json").out)["suggested"] == 4
