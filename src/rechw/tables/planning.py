"""From a fit's options to the columns that it uses, and how."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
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
from rechw.tables.words import TextColumn
from rechw.validation import as_choice

Preparations = Mapping[str, str] | Iterable[str] | str


class Plan(NamedTuple):
    """What the options and a table's cells say of its columns.

    Attributes:
        encoder: With its columns, but nothing learnt from the rows.
        readout: The table as that reads it.
        scale: The scaling to learn, or None if the encoder has its own.
        how: By column, the user's own preparation.
        text: The column of free text.
    """

    encoder: TableEncoder
    readout: Readout
    scale: str | None
    how: dict[str, str]
    text: str | None
    notices: list[str]


def plan_fit(
    table: Table,
    skipped: dict[str, str],
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    weights: str | None = None,
    text: str | None = None,
    prepare: Preparations | None = None,
    missing: str | None = None,
    scale: str | None = None,
    metric: str | None = None,
    encoder: TableEncoder | None = None,
    most_levels: int | None = None,
    coordinates: Names | None = None,
    finds_places: str = "never",
) -> Plan:
    """Choose the columns, or take those of an earlier fit's `encoder`, and read them.

    Adds to `skipped` why each other column is left out.

    Args:
        finds_places: When columns that are named as coordinates are taken for `coordinates`:
            "never", when they are "alone" among the features, or "always".
    """
    given_skipped = dict(skipped)
    is_plain = not (text or prepare or metric) and scale in (None, "auto")
    if coordinates is not None:
        if encoder or columns is not None or not is_plain:
            raise InputError(
                "coordinates=... says what is clustered, and how; leave out columns=..., "
                "text=..., scale=..., prepare=..., the metric and any model to start from"
            )
        columns = places.given_pair(Lookup(table), coordinates)
        scale = "none"
        finds_places = "never"
    as_choice(scale or "auto", "scaling", ("auto", *SCALINGS))
    missing = missing or (encoder.missing if encoder else "auto")
    as_choice(missing, "way to treat missing cells", MISSING)
    lookup = Lookup(table)
    for name in lookup.all([] if exclude is None else exclude):
        skipped.setdefault(name, "excluded")
    if weights := None if weights is None else lookup.one(weights):
        skipped[weights] = "the weights"
    text, how = None if text is None else lookup.one(text), _preparations(lookup, prepare)
    if table.is_matrix:
        refuse_options("a table with text, not on an array", text=text)
        if odd := set(how.values()) - {"number", "log", "raw"}:
            raise InputError(f"the columns of an array cannot be prepared as {odd.pop()}")

    if encoder is not None:
        if columns is not None or how or scale not in (None, "auto", encoder.scaling.method):
            raise InputError(
                "a refit takes its columns and scaling from the model; leave those out"
            )
        sources, remarks = encoder.match(table)
        if taken := [name for name in sources if name in skipped]:
            raise InputError(f"the model clusters by {listed(taken)}, which cannot be left out")
        readout, scale = encoder.read(table, sources, weights), None
        text = sources[-1] if isinstance(encoder.columns[-1], TextColumn) else text
        remarks += drift_notices(encoder, readout)
    else:
        names = table.names if columns is None else lookup.all(columns)
        if columns is None:
            skipped |= {table.names[position]: "the index" for position in table.index}
        if text and columns is None:  # An embedding says more than the words that it stands for.
            names = [
                n for n in names if vector_lengths(table.column(n)) is not None and n not in skipped
            ]
        names = [name for name in names if name != text] or [str(text)]
        is_auto = scale in (None, "auto") and not (text and columns is None) and metric != "cosine"
        if how and not is_auto:
            raise InputError(
                'prepare=... needs scale="auto", without text=... or the cosine metric'
            )
        if idle := [name for name in how if name in skipped or name not in names]:
            raise InputError(f"prepare=... names {listed(idle)}, which is not among the features")
        if names == [text]:
            is_auto = False
            if scale not in (None, "auto", "none"):
                raise InputError("text is weighted by TF-IDF, and takes no scale=...")
            how = {names[0]: "text"}
        rules = roles.Rules(is_auto, columns is not None, missing == "auto", how, most_levels)
        encoder, readout = TableEncoder.choose(table, names, skipped, weights, rules)
        scale = "auto" if is_auto else "none" if scale in (None, "auto") else scale
        plain = [c.name for c in encoder.columns if isinstance(c, NumberColumn)]
        is_judged = columns is None and not table.is_matrix
        remarks = roles.identifier_notices(
            {name: readout.numbers[name] for name in plain if is_judged}
        )
        if finds_places != "never" and is_plain and (pair := places.named_pair(readout)):
            if len(readout.sources) == 2 or (finds_places == "always" and columns is None):
                skipped.clear()
                skipped |= given_skipped
                return plan_fit(
                    table,
                    skipped,
                    exclude=exclude,
                    weights=weights,
                    missing=missing,
                    coordinates=pair,
                )
            remarks.append(f'To cluster by place alone, give coordinates="{",".join(pair)}".')
    if coordinates is not None:
        encoder, scale = replace(encoder, scaling=ON_SPHERE), None
        remarks.append("Clustered on the sphere: distances are in km, and centres in degrees.")
    if encoder.scaling.method == "sphere":
        places.require_degrees(readout)
        missing = "drop" if missing == "auto" else missing  # The median place would be a wrong one.
    notices = [*table.notices, *roles.column_notices(table, readout.sources, skipped), *remarks]
    return Plan(replace(encoder, missing=missing), readout, scale, how, text, notices)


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
