"""`rechw predict`: assign new rows to a saved model's clusters."""

from pathlib import Path
from typing import Annotated

import typer

from rechw.cli.distributed import check_partitioned, is_partitioned
from rechw.cli.loading import check_outputs, load_table, tell
from rechw.cli.options import Data, Jobs, Json, Missing, Output, Reading, Scheduler
from rechw.cli.progress import compile_notice
from rechw.cli.summary import print_assigned


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `rechw fit --save`.")],
    data: Data,
    *,
    output: Output = None,
    as_json: Json = False,
    missing: Missing = "error",
    reading: Reading,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Assign rows to the clusters of a saved model.

    Columns are matched by name, and scaled as in the fit. --missing mean fills in the fit's means.
    """
    if is_partitioned(data) or scheduler:
        check_partitioned(data, reading)
        from rechw.cli.distributed import commands

        commands.predict(
            model,
            Path(data),
            output=output,
            as_json=as_json,
            missing=missing,
            jobs=jobs,
            scheduler=scheduler,
        )
        return

    import numpy as np

    from rechw.files.writing import check_format, write_result
    from rechw.model import Model

    check_outputs([output], [model, data])
    if output:
        check_format(output)
    fitted = Model.load(model)
    features = fitted.features(load_table(data, reading), missing=missing)
    tell(features.notices)
    with compile_notice():
        labels, distances = fitted.locate(features, jobs)
    if output:
        tell([*write_result(output, features, labels, distances), f"Wrote {output}"])

    sizes = np.bincount(labels[features.kept], minlength=len(fitted.centers))
    sse = float(np.sum(distances[features.kept] ** 2))
    print_assigned(sizes, len(labels), sse, as_json, columns=features.names, labels=labels)
