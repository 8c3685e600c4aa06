"""One of rechw's own methods, with its options."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from rechw.api.function import kmeans
from rechw.errors import InputError
from rechw.experiments.dataset import Dataset
from rechw.experiments.journal import digest
from rechw.experiments.starting_centers import custom_seeding, with_starting_centers
from rechw.experiments.user_code import options_text
from rechw.methods import METHODS
from rechw.result import Result
from rechw.validation import as_choice


@dataclass(frozen=True)
class Method:
    """A method of `rechw.kmeans` with its options.

    Besides what `kmeans` accepts, `init` may be "truth", which starts at the true centres, or a
    seeding: a function `(X, k, seed)` that returns (K, D) centres, or its import path.
    """

    name: str = "kmeans"
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        defaults = METHODS[as_choice(self.name, "method", METHODS)]
        for option in self.options:
            as_choice(option, f"{self.name} option", defaults)
        # Every start would get the same centres, while the name promised several seedings.
        if self.runs_user_code and self.options.get("n_init", 1) not in (1, "auto"):
            raise InputError("a custom seeding is called once for each run; leave out n_init")

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `name` or `name:option=value,option=value`."""
        return cls(*split_method_text(text))

    def __str__(self) -> str:
        return method_text(self.name, self.options)

    @property
    def runs_user_code(self) -> bool:
        return custom_seeding(self.options) is not None

    @property
    def fingerprint(self) -> str:
        """Equal for two methods that do the same. It cannot see into a custom seeding."""
        return digest([self.name, METHODS[self.name] | dict(self.options)])

    def fit(self, data: Dataset, seed: int, n_jobs: int | None) -> Result:
        return kmeans(
            data.X,
            data.k,
            method=self.name,
            sample_weight=data.weights,
            n_jobs=n_jobs,
            random_state=seed,
            **with_starting_centers(self.options, data, seed),
        )


def method_text(name: str, options: Mapping[str, Any]) -> str:
    """`name:option=value,option=value`, or the name alone."""
    return f"{name}:{options_text(options)}" if options else name


def split_method_text(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the options in `name:option=value,option=value`."""
    name, _, settings = text.partition(":")
    options = {}
    for setting in filter(None, settings.split(",")):
        option, equals, value = (part.strip() for part in setting.partition("="))
        option = option.replace("-", "_")
        if not equals or option in options:
            raise InputError(f"write each option once, as option=value; got {text!r}")
        options[option] = _parse_value(value)
    return name.strip(), options


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
