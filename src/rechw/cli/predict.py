"""`rechw predict`: assign new rows to a saved model's clusters."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rechw.cli.loading import check_outputs, check_row_output, tell, workers_for
from rechw.cli.options import Data, Jobs, Json, Missing, Output, Reading, Scheduler, option
from rechw.cli.output import notice
from rechw.cli.progress import compile_notice
from rechw.cli.summary import print_assigned


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `rechw fit --save`.")],
    data: Data,
    *,
    output: Output = None,
    as_json: Json = False,
    missing: Missing = None,
    weights: Annotated[
        str | None,
        option(
            "--weights", "COLUMN", "Each row's weight in the totals. Default: the fit's column."
        ),
    ] = None,
    reading: Reading,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Assign rows to the clusters of a saved model.

    Columns are matched by name, and prepared as in the fit. Signs of drift get a notice.
    """
    from rechw.io.reading import is_folder
    from rechw.model import Model

    check_row_output(output, data)
    check_outputs([output], [model, data])
    fitted = Model.load(model)
    with workers_for(data, scheduler, jobs), compile_notice():
        rows = fitted.apply(data, missing=missing, weights=weights, n_jobs=jobs, **asdict(reading))
        written = rows.write(output) if output else []
        details = {"columns": fitted.columns, "notices": tell([*rows.notices, *written])}
        if output:
            notice(f"Wrote {output}")
        print_assigned(
            rows, as_json, **details, **{} if is_folder(data) else {"labels": rows.labels}
        )
