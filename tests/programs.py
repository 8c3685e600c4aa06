"""Runs Python programs in processes of their own."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")

# Compiling is slow, so most programs use the one kernel that prediction needs.
PREDICT = """
import numpy as np, rechw
from rechw._numba import on_first_compile
from rechw.assign import Assigner
from rechw.validation import as_matrix
from rechw.workers import Workers
def predict():
    assigner = Assigner(np.array([[9.0], [2.0]]))
    return assigner.nearest(as_matrix([[0], [1], [10], [11]]), Workers())[0]
"""
PRINT_PREDICTION = f"""{PREDICT}
with on_first_compile(lambda: print("compiled")):
    print(predict())
"""


@contextmanager
def started(program, **environment):
    """The running program. It is killed at the end of the block."""
    with subprocess.Popen(
        [sys.executable, "-c", program],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text


def run(program, **environment):
    """What the program prints."""
    with started(program, **environment) as process:
        return output(process)
