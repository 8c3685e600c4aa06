"""The disk cache never runs a damaged or a stale kernel."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from programs import PRINT_PREDICTION, output, run, started

import rechw
from rechw._numba.processors import runnable_levels

COMPILED, LOADED = "compiled\n[1 1 0 0]\n", "[1 1 0 0]\n"


@pytest.fixture(autouse=True)
def fast_path(monkeypatch):
    monkeypatch.delenv("RECHW_SAFE_NUMBA", raising=False)


@pytest.fixture
def package(tmp_path):
    """A copy of the package, alone in a folder."""
    copy = tmp_path / "site" / "rechw"
    shutil.copytree(Path(rechw.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    return copy


def test_four_processes_fill_one_empty_cache(tmp_path):
    with ExitStack() as stack:
        racing = [
            stack.enter_context(started(PRINT_PREDICTION, NUMBA_CACHE_DIR=tmp_path))
            for _ in range(4)
        ]
        assert {COMPILED} <= set(map(output, racing)) <= {COMPILED, LOADED}
    assert run(PRINT_PREDICTION, NUMBA_CACHE_DIR=tmp_path) == LOADED


def test_it_works_with_nowhere_to_cache(package):
    # Permissions do not stop root, but a file in the place of a folder does.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    assert run(PRINT_PREDICTION, PYTHONPATH=package.parent, **homes) == COMPILED


def test_a_damaged_kernel_is_compiled_again(tmp_path):
    run(PRINT_PREDICTION, NUMBA_CACHE_DIR=tmp_path)
    [path] = tmp_path.rglob("*.nbc")
    whole = path.read_bytes()
    for damaged in (whole[:4096] + bytes(4096) + whole[8192:], whole[:-1], b""):
        path.write_bytes(damaged)
        assert run(PRINT_PREDICTION, NUMBA_CACHE_DIR=tmp_path) == COMPILED
    assert run(PRINT_PREDICTION, NUMBA_CACHE_DIR=tmp_path) == LOADED


@pytest.mark.parametrize(
    ("zipped", "safe", "callee"),
    [(False, 0, "kernels.inner.callee"), (True, 0, "_numba.callee"), (False, 1, "kernels.callee")],
)
def test_a_change_to_what_a_kernel_calls_takes_effect(package, tmp_path, zipped, safe, callee):
    (package / "kernels" / "caller.py").write_text(
        f"from rechw._numba import kernel\nfrom rechw.{callee} import value\n"
        "@kernel\ndef answer(): return value()"
    )
    source = package.joinpath(*callee.split(".")).with_suffix(".py")
    source.parent.mkdir(exist_ok=True)
    program = "from rechw.kernels.caller import answer; print(answer())"
    for value in (1, 22):
        source.write_text(f"from rechw._numba import inline\n@inline\ndef value(): return {value}")
        site = package.parent
        if zipped:
            site = shutil.make_archive(tmp_path / "site", "zip", site)
        settings = {"PYTHONPATH": site, "XDG_CACHE_HOME": tmp_path, "RECHW_SAFE_NUMBA": safe}
        assert run(program, **settings) == f"{value}\n"


@pytest.mark.skipif(not runnable_levels(), reason="this processor has none of the common levels")
def test_precompiled_kernels_load_on_another_model_with_nowhere_to_write(package, tmp_path):
    # One small job stands in for all of them, which take minutes.
    (package / "precompiling" / "exercises.py").write_text(PRINT_PREDICTION)
    level, site = runnable_levels()[-1], {"PYTHONPATH": package.parent, "NUMBA_CACHE_DIR": ""}
    command = f"from rechw.cli import main; main(['compile', 'float64', '--level', '{level.name}'])"
    assert run(command, **site).startswith(f"{level.name}: kernels for float64 are in {package}")

    moved = shutil.move(package.parent, tmp_path / "image")
    shutil.rmtree(blocked := moved / "rechw" / "kernels" / "__pycache__", ignore_errors=True)
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    model = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": level.llvm_features}
    assert run(PRINT_PREDICTION, PYTHONPATH=moved, **homes, **model) == LOADED
    if len(runnable_levels()) > 1:  # A higher level does not settle for slower code.
        assert run(PRINT_PREDICTION, PYTHONPATH=moved, **homes) == COMPILED
