"""The data sets of a comparison: each source at each of its K, under a name of its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from rechw.errors import InputError
from rechw.experiments.dataset import Dataset
from rechw.experiments.truth import load_dataset

# A source's name or path, and a K. None stands for the source's own K.
Case = tuple[str, int | None]


def named_datasets(datasets: Any, k: int | Iterable[int] | None) -> dict[str, Dataset]:
    """From a list of files, or a mapping from names to a `Dataset`, a file or rows."""
    ks: list[int | None] = list(k) if isinstance(k, Iterable) else [k]
    if not ks:
        raise InputError("k must hold at least one number of clusters")
    if isinstance(datasets, Mapping) and datasets:
        sources = {str(name): source for name, source in datasets.items()}
        cases = [(name, each) for name in sources for each in ks]
        return load_cases(cases, lambda name, k: _as_dataset(sources[name], k), are_files=False)
    files = [datasets] if isinstance(datasets, str | PathLike) else datasets
    is_list = isinstance(files, Iterable) and (files := list(files))
    if not is_list or not all(isinstance(file, str | PathLike) for file in files):
        raise InputError(
            'datasets must list files, or map names to data sets as in {"mine": Dataset(X, k=3)}'
        )
    return load_cases([(fspath(file), each) for file in files for each in ks], load_dataset)


def load_cases(
    cases: Sequence[Case], load: Callable[[str, int | None], Dataset], are_files: bool = True
) -> dict[str, Dataset]:
    """Each case's data set by name. `load(source, k)` is called once for each source.

    A file goes by its stem, unless two files share one. If a source has several K, names end in K.
    """
    if len(set(cases)) < len(cases):
        raise InputError("a data set is given twice with the same K")
    sources = {source for source, _ in cases}
    uses_stems = are_files and len({Path(source).stem for source in sources}) == len(sources)
    loaded: dict[str, Dataset] = {}
    datasets = {}
    for source, k in cases:
        if source not in loaded:
            loaded[source] = load(source, k)
        name = Path(source).stem if uses_stems else source
        try:
            data = loaded[source] if k is None else loaded[source].with_k(k)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        datasets[name + k_suffix(data.k) if len(cases) > len(sources) else name] = data
    return datasets


def k_suffix(k: int) -> str:
    """What ends the name of a data set that is clustered at several K."""
    return f" -k {k}"


def _as_dataset(source: Any, k: int | None) -> Dataset:
    if isinstance(source, Dataset):
        return source
    return load_dataset(source, k) if isinstance(source, str | PathLike) else Dataset(source, k)
