"""Loads a MATLAB file in a child process, because SciPy's reader can crash on a damaged one."""

import math
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.limits import require_memory

_NOT_NUMBERS = ("cell", "struct", "object", "char", "function", "opaque")


def load_arrays(path: Path) -> dict[str, Any]:
    """The dense and sparse arrays of numbers, by name."""
    with path.open("rb") as stream:
        if stream.read(10) == b"MATLAB 7.3":
            raise InputError(f"{path} is a MATLAB 7.3 file; save it again with save(..., '-v7')")
    child = subprocess.run([sys.executable, "-P", "-m", __name__, path], capture_output=True)
    if child.returncode:
        raise ValueError("the file is damaged")
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _load(path: str) -> dict[str, Any] | InputError:
    with delaying_forks():
        from scipy.io import loadmat, whosmat

    wanted = [entry for entry in whosmat(path) if entry[2] not in _NOT_NUMBERS]
    # A sparse array of true and false is listed as logical, like a dense one.
    n_cells = sum(
        math.prod(shape) for _, shape, kind in wanted if kind not in ("sparse", "logical")
    )
    try:
        require_memory(24.0 * n_cells, f"Unpacking {path}")
    except InputError as refusal:
        return refusal
    names = [entry[0] for entry in wanted]
    arrays = loadmat(path, variable_names=names)
    return {name: arrays[name] for name in names}


if __name__ == "__main__":
    pickle.dump(_load(sys.argv[1]), sys.stdout.buffer)
