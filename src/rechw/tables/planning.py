"""From a fit's options to the columns that it uses, and how."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from rechw.errors import InputError
from rechw.io.reading import refuse_options
from rechw.io.table import Table, listed
from rechw.preprocessing import SCALINGS
from rechw.sphere import ON_SPHERE
from rechw.tables import places, roles
from rechw.tables.blanks import MISSING
from rechw.tables.drift import drift_notices
from rechw.tables.encoder import Readout, TableEncoder
from rechw.tables.kinds import NumberColumn, vector_lengths
from rechw.tables.names import Lookup, Names
from rechw.tables.numbers import read_numbers, shows_mark
from rechw.tables.words import TextColumn
from rechw.validation import as_choice

Preparations = Mapping[str, str] | Iterable[str] | str


@dataclass(frozen=True)
class Choices:
    """The options of `cluster_table` that bear on the columns, and a few more.

    Attributes:
        encoder: An earlier fit's, whose columns and scaling are kept.
        earlier_weights: That fit's column of weights, for want of `weights`, if the table has it.
        needs_weights: Whether a row without a weight is unusable, as in a fit, or just weighs 0.
        most_levels: Of a category.
        finds_places: When columns that are named as coordinates are taken for `coordinates`:
            "never", when they are "alone" among the features, or "always".
    """

    columns: Names | None = None
    exclude: Names | None = None
    weights: str | None = None
    text: str | None = None
    prepare: Preparations | None = None
    missing: str | None = None
    scale: str | None = None
    metric: str | None = None
    coordinates: Names | None = None
    encoder: TableEncoder | None = None
    earlier_weights: str | None = None
    needs_weights: bool = True
    most_levels: int | None = None
    finds_places: str = "alone"

    @property
    def leave_the_distance_open(self) -> bool:
        return not (self.text or self.prepare or self.metric) and self.scale in (None, "auto")


class ColumnPlan(NamedTuple):
    """What the options and a table's cells say of its columns.

    Attributes:
        encoder: With its columns, but nothing learnt from the rows.
        readout: The table as that reads it.
        skipped: Why each other column is not a feature.
        text: The column of free text.
        scale: The scaling to learn, or None if the encoder has its own.
        how: By column, the user's own preparation.
    """

    encoder: TableEncoder
    readout: Readout
    skipped: dict[str, str]
    notices: list[str]
    text: str | None
    scale: str | None = None
    how: Mapping[str, str] = {}


def plan_fit(table: Table, choices: Choices, truth: str | None = None) -> ColumnPlan:
    """Choose the columns, or take an earlier fit's, and read them. `truth` is no feature."""
    lookup, earlier = Lookup(table), choices.encoder
    as_choice(choices.scale or "auto", "scaling", ("auto", *SCALINGS))
    missing = choices.missing or (earlier.missing if earlier else "auto")
    as_choice(missing, "way to treat missing cells", MISSING)
    weights, text = (n if n is None else lookup.one(n) for n in (choices.weights, choices.text))
    if table.is_matrix:
        refuse_options("a table with text, not on an array", text=text)
    choices = replace(choices, missing=missing, weights=weights, text=text)
    skipped = dict.fromkeys(lookup.all(choices.exclude), "excluded")
    skipped |= {n: why for n, why in [(truth, "the true labels"), (weights, "the weights")] if n}

    if choices.coordinates is not None:
        if earlier or choices.columns is not None or not choices.leave_the_distance_open:
            raise InputError(
                "coordinates=... says what is clustered, and how; leave out columns=..., "
                "text=..., scale=..., prepare=..., the metric and any model to start from"
            )
        plan = _plan_places(table, choices, skipped, places.given_pair(lookup, choices.coordinates))
    elif earlier:
        plan = _plan_as_before(table, choices, skipped, earlier)
    else:
        plan = _plan_afresh(table, choices, skipped)
    if plan.encoder.scaling.method == "sphere":
        missing = "drop" if missing == "auto" else missing  # The median place would be a wrong one.
    notices = [*table.notices, *_column_notices(plan), *plan.notices]
    return plan._replace(encoder=replace(plan.encoder, missing=missing), notices=notices)


def _plan_as_before(
    table: Table, choices: Choices, skipped: dict[str, str], encoder: TableEncoder
) -> ColumnPlan:
    is_rescaled = choices.scale not in (None, "auto", encoder.scaling.method)
    if choices.columns is not None or choices.prepare or is_rescaled:
        raise InputError("a refit takes its columns and scaling from the model; leave those out")
    sources, notices = encoder.match(table)
    if taken := [name for name in sources if name in skipped]:
        raise InputError(f"the model clusters by {listed(taken)}, which cannot be left out")
    weights = choices.weights
    if weights is None and (earlier := choices.earlier_weights) is not None:
        # A column without a name is known only by its place in a table of the same width.
        is_alike = encoder.unnamed_width in (None, len(table.names))
        weights = Lookup(table).named(earlier) if is_alike else None
        if weights is None or weights in (*sources, *skipped):
            weights = None
            notices.append(f"Every row counts once, for want of the fit's weights, {earlier!r}.")
        else:
            skipped = {**skipped, weights: "the weights"}
    readout = encoder.read(table, sources, weights)._replace(needs_weights=choices.needs_weights)
    text = sources[-1] if isinstance(encoder.columns[-1], TextColumn) else choices.text
    return ColumnPlan(encoder, readout, skipped, notices + drift_notices(encoder, readout), text)


def _plan_places(
    table: Table, choices: Choices, skipped: dict[str, str], pair: list[str]
) -> ColumnPlan:
    plan = _plan_afresh(table, replace(choices, columns=pair, scale="none"), skipped)
    notices = ["Clustered on the sphere: distances are in km, and centres in degrees."]
    encoder = replace(plan.encoder, scaling=ON_SPHERE)
    return plan._replace(encoder=encoder, scale=None, notices=notices)


def _plan_afresh(table: Table, choices: Choices, ruled_out: dict[str, str]) -> ColumnPlan:
    names, skipped = _candidates(table, choices, ruled_out)
    rules = _rules(table, choices, names)
    numeric = [name for name in names if rules.how.get(name) not in ("category", "text")]
    wanted = [*(() if table.is_matrix else numeric), *filter(None, [choices.weights])]
    numbers, mark = read_numbers(table, wanted, table.decimal, {})
    found = roles.find_roles(table, names, numbers, rules)
    skipped |= {name: role for name, role in found.items() if isinstance(role, str)}
    if not (columns := [role for role in found.values() if not isinstance(role, str)]):
        raise InputError(
            f"{table.source} has no column to cluster. Skipped: {_reasons(table, skipped)}. "
            "Name the features with columns=..., or check separator=... and decimal=..."
        )
    plain = [column.name for column in columns if isinstance(column, NumberColumn)]
    encoder = TableEncoder.unfitted(
        columns,
        decimal=mark if table.decimal or shows_mark(table, plain) else None,
        separator=table.separator,
        unnamed_width=len(table.names) if table.header is None else None,
    )
    sources = [column.name for column in encoder.columns]
    readout = encoder.encode(table, sources, choices.weights, numbers, mark)
    is_judged = not (rules.is_chosen or table.is_matrix)
    notices = roles.identifier_notices({name: numbers[name] for name in plain if is_judged})
    may_be_places = choices.finds_places != "never" and choices.leave_the_distance_open
    if may_be_places and (pair := places.named_pair(readout)):
        if len(sources) == 2 or (choices.finds_places == "always" and not rules.is_chosen):
            return _plan_places(table, choices, ruled_out, pair)
        notices.append(f'To cluster by place alone, give coordinates="{",".join(pair)}".')
    scale = "auto" if rules.is_auto else choices.scale if choices.scale in SCALINGS else "none"
    return ColumnPlan(encoder, readout, skipped, notices, choices.text, scale, rules.how)


def _candidates(
    table: Table, choices: Choices, ruled_out: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The columns that the options leave as possible features, and why the others are none."""
    names, skipped, text = Lookup(table).all(choices.columns), dict(ruled_out), choices.text
    if choices.columns is None:
        names = table.names
        skipped |= {table.names[position]: "the index" for position in table.index}
    names = [name for name in names if name not in skipped]
    if text and choices.columns is None:  # An embedding says more than the words it stands for.
        names = [name for name in names if vector_lengths(table.column(name)) is not None]
    if text and text not in skipped:
        names = [name for name in names if name != text] or [text]
    for name in [name for name in names if name not in table.positions]:
        raise InputError(f"{name} is another array of {table.source}; read it with sheet=...")
    return names, skipped


def _rules(table: Table, choices: Choices, names: list[str]) -> roles.Rules:
    """What the options say of the candidates, unless they contradict each other."""
    how, is_chosen = _preparations(Lookup(table), choices.prepare), choices.columns is not None
    is_by_text = names == [choices.text] or bool(choices.text and not is_chosen)
    is_auto = choices.scale in (None, "auto") and not is_by_text and choices.metric != "cosine"
    if table.is_matrix and (odd := set(how.values()) - {"number", "log", "raw"}):
        raise InputError(f"the columns of an array cannot be prepared as {odd.pop()}")
    if how and not is_auto:
        raise InputError('prepare=... needs scale="auto", without text=... or the cosine metric')
    if idle := sorted(how.keys() - set(names)):
        raise InputError(f"prepare=... names {listed(idle)}, which is not among the features")
    if names == [choices.text]:
        if choices.scale not in (None, "auto", "none"):
            raise InputError("text is weighted by TF-IDF, and takes no scale=...")
        how = {names[0]: "text"}
    return roles.Rules(is_auto, is_chosen, choices.missing == "auto", how, choices.most_levels)


def _column_notices(plan: ColumnPlan) -> list[str]:
    table, reasons = plan.readout.table, _reasons(plan.readout.table, plan.skipped)
    unnamed = " (the file names none)" if table.header is None and not table.is_matrix else ""
    used = f"Columns used: {listed(plan.readout.sources, 100 if table.header else 8)}{unnamed}"
    return [used, f"Columns skipped: {reasons}"] if reasons else [used]


def _reasons(table: Table, skipped: dict[str, str]) -> str:
    return listed([f"{name} ({skipped[name]})" for name in table.names if name in skipped], 100)


def _preparations(lookup: Lookup, prepare: Preparations | None) -> dict[str, str]:
    """By column, from {"zip": "category"} or from items such as "Mnt*=log"."""
    if not isinstance(prepare, Mapping):
        items = [prepare] if isinstance(prepare, str) else list(prepare or ())
        for item in [item for item in items if "=" not in item]:
            raise InputError(f"prepare=... takes COLUMN=HOW, such as zip=category; got {item!r}")
        prepare = {wanted: how for wanted, _, how in (item.rpartition("=") for item in items)}
    return {
        name: as_choice(how, "preparation", roles.PREPARATIONS)
        for wanted, how in prepare.items()
        for name in lookup.all(wanted)
    }
