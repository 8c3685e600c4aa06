"""Compiling the kernels ahead of time, for a level of processors and not for one model."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from rechw._numba.jit import is_on_safe_path
from rechw._numba.precompiled import precompiled_folders
from rechw._numba.processors import FeatureLevel
from rechw.errors import InputError
from rechw.workers import Workers


def precompile(
    level: FeatureLevel,
    kinds: Sequence[str],
    n_jobs: int | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Path:
    """Compile for these of `methods.INPUT_KINDS`, and return the folder that holds the kernels.

    Numba fixes its processor on import, and compiles on one thread. So each kind gets a process.
    """
    if is_on_safe_path():
        raise InputError("kernels are not cached on Numba's safe path, so compiling gains nothing")
    folder, finished = precompiled_folders(level)[0], []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder.parent)
    except OSError as error:
        raise InputError(
            f"cannot write to {folder.parent} ({error.strerror}); run this as the user who "
            "installed rechw, or set NUMBA_CACHE_DIR here and wherever rechw will run"
        ) from None
    settings = {
        "NUMBA_CACHE_DIR": scratch.name,
        "NUMBA_CPU_NAME": level.cpu,
        "NUMBA_CPU_FEATURES": level.llvm_features,
    }

    def compile_kind(kind: str) -> None:
        command = [sys.executable, "-P", "-m", "rechw.precompiling.exercises", kind]
        child = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        if child.returncode:
            raise InputError(f"compiling for {kind} failed:\n{child.stderr}")
        finished.append(kind)
        progress(len(finished) / len(kinds))

    with scratch, Workers(n_jobs) as workers:
        workers.map(compile_kind, kinds)
        for path in Path(scratch.name).rglob("*.nbc"):
            path.replace(folder / path.name)
    return folder
