"""`rechw predict`: assign new rows to a saved model's clusters."""

from pathlib import Path
from typing import Annotated

import typer

from rechw.cli.distributed import is_partitioned, predict_partitioned
from rechw.cli.loading import check_outputs, load_table, tell
from rechw.cli.options import Data, Jobs, Json, Missing, Output, Reading, Scheduler
from rechw.cli.output import number, print_json, print_table, say
from rechw.cli.progress import compile_notice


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
    given = dict(locals())
    if is_partitioned(data) or scheduler:
        predict_partitioned(**{**given, "data": Path(data)})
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

    n_rows, k = features.X.shape[0], len(fitted.centers)
    sizes = np.bincount(labels[features.kept], minlength=k)
    sse = float(np.sum(distances[features.kept] ** 2))
    if as_json:
        facts = {"n_rows": n_rows, "n_dropped": len(labels) - n_rows, "columns": features.names}
        print_json({**facts, "k": k, "sse": sse, "sizes": sizes, "labels": labels})
        return
    say(f"Rows assigned: {n_rows:,} of {len(labels):,}; SSE {number(sse, 6)}\n")
    rows = [[j, f"{size:,}", f"{size / n_rows:.1%}"] for j, size in enumerate(sizes)]
    print_table(["Cluster", "Rows", "Share"], rows)
