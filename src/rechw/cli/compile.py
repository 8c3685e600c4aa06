"""`rechw compile`."""

from typing import Annotated

import typer

from rechw.cli.output import say
from rechw.cli.progress import progress_bar
from rechw.errors import InputError
from rechw.methods import INPUT_KINDS


def compile(
    kinds: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"The inputs to compile for: {', '.join(INPUT_KINDS)}. By default, all.",
            metavar="[KIND]...",
            show_default=False,
        ),
    ] = None,
    levels: Annotated[
        list[str] | None,
        typer.Option(
            "--level",
            help="A level of processors, such as x86-64-v3. By default, this processor's.",
        ),
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Processes. By default, one a core.")] = None,
) -> None:
    """Compile ahead of time, for a container image or a read-only install."""
    from rechw._numba.processors import runnable_levels
    from rechw.precompiling import precompile
    from rechw.validation import as_choice

    kinds = [as_choice(kind, "kind", INPUT_KINDS) for kind in dict.fromkeys(kinds or INPUT_KINDS)]
    if not (runnable := {level.name: level for level in runnable_levels()}):
        raise InputError("this processor has none of the levels that rechw can compile for")
    for name in levels or []:
        if name not in runnable:
            raise InputError(
                f"this processor cannot run {name!r}; choose from {', '.join(runnable)}"
            )
    for name in levels or list(runnable)[:1]:
        with progress_bar(f"Compiling for {name}") as update:
            folder = precompile(runnable[name], kinds, jobs, update)
        say(f"{name}: kernels for {', '.join(kinds)} are in {folder}")
