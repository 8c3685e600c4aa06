"""What the rest of a table says of its clusters: the columns outside the fit, and typical rows."""

import numpy as np
import polars as pl

from rechw.analysis.differences import Contrast
from rechw.analysis.segments import TypicalRow
from rechw.io.notation import looks_numeric
from rechw.model.table_assignment import Assignment
from rechw.points.membership import cluster_members
from rechw.profiles import Feature, shortened
from rechw.tables import roles
from rechw.tables.categories import CategoryColumn
from rechw.tables.features import Features
from rechw.tables.kinds import DateColumn, NumberColumn
from rechw.tables.numbers import is_text, read_numbers
from rechw.tables.words import TextColumn

_MOST_COLUMNS, _MOST_LEVELS = 200, 100
_N_TYPICAL, _LONGEST_LABEL, _LONGEST_TEXT = 3, 80, 200
_N_CANDIDATES = 50


def compare_other_columns(rows: Assignment) -> Contrast | None:
    """The numbers, categories, dates and text that were not clustered, if there are any."""
    features, table = rows.features, rows.features.table
    if table.is_matrix:
        return None
    used = {*features.sources, features.text}
    names = [name for name in table.names if name not in used and _may_describe(features, name)]
    numbers, _ = read_numbers(table, names := names[:_MOST_COLUMNS], features.mark, {})
    rules = roles.Rules(is_auto=True, most_levels=_MOST_LEVELS, takes_labels=True)
    n_headings, kept = int(features.kept.argmax()), features.kept
    blocks, found = [], list[Feature]()
    for name in names:
        column = roles.role(table, name, numbers, n_headings, rules)
        # Nothing has settled whether 1,234 is one or a thousand in such a column.
        is_in_doubt = numbers[name].has_comma and features.mark == "." and not table.decimal
        if isinstance(column, CategoryColumn):
            blocks.append(column.indicators(table.column(name))[0][kept])
        elif isinstance(column, NumberColumn | DateColumn) and not is_in_doubt:
            blocks.append(column.encode(table, name, numbers[name])[kept])
        else:
            continue
        found += column.features
    if features.text and features.text not in features.sources:
        words = TextColumn.fit(cells := table.column(features.text))
        blocks.append(words.indicators(cells)[0][kept])
        found += words.features
    if not blocks:
        return None
    weights = np.ones(kept.sum()) if features.weights is None else features.weights
    return Contrast.of_rows(blocks, found, rows.kept_labels, len(rows.model.centers), weights)


def typical_rows(rows: Assignment, are_numbered: bool) -> list[list[TypicalRow]]:
    """For each cluster, the rows nearest to its centre. A sample's rows have no numbers."""
    features, table, distances = rows.features, rows.features.table, rows.distances
    labels = _row_names(features)
    texts = table.column(features.text) if features.text else None

    def cell(cells: pl.Series | None, row: int, length: int) -> str:
        value = None if cells is None else cells[row]
        return "" if value is None else shortened(" ".join(str(value).split()), length)

    def typical(row: int) -> TypicalRow:
        number = table.row_number(row) if are_numbered else None
        label = cell(labels, row, _LONGEST_LABEL)
        label = f"{table.names[0]} {label}" if label.replace(".", "").isdecimal() else label
        return TypicalRow(number, label, cell(texts, row, _LONGEST_TEXT))

    # Equal texts are shown once, so more of them are looked at.
    found, n_nearest = [], _N_TYPICAL if texts is None else _N_CANDIDATES
    for members in cluster_members(rows.labels + 1, len(rows.model.centers) + 1)[1:]:
        if len(members) > n_nearest:
            members = np.sort(members[np.argpartition(distances[members], n_nearest)[:n_nearest]])
        distinct: dict[object, TypicalRow] = {}
        for row in members[np.argsort(distances[members], kind="stable")].tolist():
            each = typical(row)
            distinct.setdefault(each.text or row, each)
        found.append([each for each in distinct.values() if str(each)][:_N_TYPICAL])
    return found


def _row_names(features: Features) -> pl.Series | None:
    """The first column, if it names the rows and the user has not excluded it."""
    name = features.table.names[0]
    if features.table.is_matrix or name in (*features.sources, features.text):
        return None
    if (reason := features.skipped.get(name) or _reason_to_skip(features, name)) == "excluded":
        return None
    top = (cells := features.table.column(name)).head(1000)
    is_words = (
        is_text(top) and 2 * top.n_unique() > len(top) and 2 * looks_numeric(top).sum() < len(top)
    )
    return cells if is_words or reason.startswith(("an identifier", "the index")) else None


def _reason_to_skip(features: Features, name: str) -> str:
    """Why a column would be no feature, for a fit that was given its columns and never asked."""
    table = features.table
    if table.positions[name] in table.index:
        return "the index"
    numbers, _ = read_numbers(table, [name], features.mark, {})
    role = roles.role(table, name, numbers, int(features.kept.argmax()), roles.Rules())
    return role if isinstance(role, str) else ""


def _may_describe(features: Features, name: str) -> bool:
    reason = features.skipped.get(name, "")
    if reason.startswith("text") and features.scaling.method == "auto":  # Found to be no category.
        return False
    return not reason.startswith(("the index", "the weights", "an ", "empty", "the same"))
