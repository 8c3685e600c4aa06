"""`rechw fetch`: download the public data sets that the race and `rechw reproduce` read."""

from pathlib import Path
from typing import Annotated

import typer

from rechw.cli.options import option
from rechw.cli.output import notice, say
from rechw.errors import InputError


def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME...]", help="Data sets, such as a3 or iris. Default: all."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the .npz files.")
    ] = Path("rechw-data"),
    list_only: Annotated[
        bool, typer.Option("--list", help="Only print each set's credit, addresses and checksum.")
    ] = False,
    mirror: Annotated[
        str | None, option("--mirror", "URL", "A server with the same paths as GitHub's raw files.")
    ] = None,
) -> None:
    """Download the public data sets of the benchmarks, and check their values."""
    from rechw.experiments.public_data.fetching import fetch_source
    from rechw.experiments.public_data.sources import GITHUB_FILES, listed_sources
    from rechw.validation import as_choice

    listed, host = listed_sources(), GITHUB_FILES if mirror is None else mirror
    sources = [listed[as_choice(name, "data set", listed)] for name in names or listed]
    if list_only:
        for source in sources:
            details = [*source.urls(host), f"SHA-256 of the values: {source.sha256}"]
            say("\n  ".join([f"{source.name}: {source.credit}", *details]))
        return

    output.mkdir(parents=True, exist_ok=True)
    failed = []
    for source in sources:
        try:
            is_new = fetch_source(source, output, host)
            notice(f"{source.name}: {'fetched' if is_new else 'already there'}")
        except InputError as error:  # One dead link should not cost the other sets.
            notice(f"{source.name}: {error}")
            failed.append(source.name)
    say(f"{len(sources) - len(failed)} of {len(sources)} data sets are in {output}.")
    if failed:
        raise InputError(f"could not fetch {', '.join(failed)}")
