"""What users wrote and saved with a release keeps working.

Each folder beside this file belongs to one release, and is never edited. It holds the examples of
that release's docs, and models that it saved, with the labels that it predicted from them.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from pages import run_examples

from rechw import Model
from rechw.cli import main

HERE = Path(__file__).parent


def released(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    return [pytest.param(path, id=path.relative_to(HERE).as_posix()) for path in paths]


@pytest.mark.parametrize("page", released("programs/*.md"))
def test_documented_programs_run(page, empty_folder):
    run_examples(page)


@pytest.mark.parametrize("script", released("commands.txt"))
def test_documented_commands_run(script, empty_folder):
    for command in filter(None, script.read_text().splitlines()):
        words = command.split()[1:]
        with pytest.raises(SystemExit) as exit:
            main(words)
        assert exit.value.code == 0, command
        for option in {"-o", "--save", "--plot", "--report"} & set(words):
            assert Path(words[words.index(option) + 1]).stat().st_size, command


@pytest.mark.parametrize("path", released("models/*.rechw"))
def test_saved_models_open_whole_and_predict_the_same(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    Model.load(path).save(tmp_path / "again.rechw")
    for model in Model.load(path), Model.load(tmp_path / "again.rechw"):
        assert list(model.columns) == expected["columns"]
        np.testing.assert_allclose(model.original_centers, expected["original_centers"], rtol=1e-12)
        for table, labels in expected["labels"].items():
            assert model.predict(path.with_name(table), missing="mean").tolist() == labels


@pytest.mark.parametrize("path", released("models/*.pickle"))
def test_pickled_estimators_predict_and_refit(path):
    model = pickle.loads(path.read_bytes())
    X, inertia = np.loadtxt(path.with_name("unnamed.csv"), delimiter=","), model.inertia_
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.fit(X).inertia_ == pytest.approx(inertia)
