"""The features of the processor that Numba compiles for, and the common levels of features."""

from functools import cache
from typing import NamedTuple

from llvmlite import binding
from numba import config


class FeatureLevel(NamedTuple):
    """Code that is compiled for a level runs on every processor that has its features."""

    name: str
    cpu: str  # LLVM's name for a processor with these features, or with fewer.
    features: tuple[str, ...]

    @property
    def llvm_features(self) -> str:
        return ",".join(f"+{name}" for name in self.features)


_V2 = ("cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_X86_LEVELS = (
    FeatureLevel("x86-64-v4-vnni", "x86-64-v4", (*_V4, "avx512vnni")),
    FeatureLevel("x86-64-v4", "x86-64-v4", _V4),
    FeatureLevel("x86-64-v3-vnni", "x86-64-v3", (*_V3, "avxvnni")),
    FeatureLevel("x86-64-v3", "x86-64-v3", _V3),
    FeatureLevel("x86-64-v2", "x86-64-v2", _V2),
)
_ARM_LEVELS = (
    FeatureLevel("arm64-dotprod", "generic", ("dotprod",)),
    FeatureLevel("arm64", "generic", ()),
)


def _is_arm() -> bool:
    return binding.get_process_triple().startswith(("aarch64", "arm64"))


@cache
def features() -> frozenset[str]:
    """By LLVM's names."""
    if config.CPU_FEATURES is not None:
        return frozenset(name[1:] for name in config.CPU_FEATURES.split(",") if name[:1] == "+")
    if _is_arm():
        # LLVM does not list this feature, but has it in its model of each processor that it knows.
        from numpy._core._multiarray_umath import __cpu_features__

        is_known = (config.CPU_NAME or binding.get_host_cpu_name()) != "generic"
        return frozenset({"dotprod"} if is_known and __cpu_features__.get("ASIMDDP") else ())
    if not config.ENABLE_AVX:
        return frozenset()
    return frozenset(name for name, is_there in binding.get_host_cpu_features().items() if is_there)


def runnable_levels() -> list[FeatureLevel]:
    """The levels whose code this processor can run, its own first. There may be none."""
    levels = _ARM_LEVELS if _is_arm() else _X86_LEVELS
    return [level for level in levels if features().issuperset(level.features)]
