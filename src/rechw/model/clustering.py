"""What `cluster_table` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rechw.analysis.differences import Contrast
from rechw.analysis.segments import Segment, as_territories, describe
from rechw.analysis.stability import cluster_stability
from rechw.analysis.workloads import Workloads
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.atomic import Location, check_destination, check_suffix
from rechw.model.describing import compare_other_columns, typical_rows
from rechw.model.model import Model, NewNames
from rechw.model.table_assignment import Assignment
from rechw.profiles import Profile
from rechw.result import Array, Result
from rechw.tables.features import Features

if TYPE_CHECKING:
    from rechw.choosing import KChoice
    from rechw.model.folder_assignment import FolderAssignment


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters of a table.

    Attributes:
        rows: The table's rows and their clusters. Most properties here come from it.
        result: The fit, over the rows that were used and in scaled units.
        choice: How K was chosen, if it was not given.
        kept: After a refit, the share of rows to which the earlier model gives the same cluster.
        running: The fit's `random_state` and `n_jobs`.
    """

    rows: "Assignment | FolderAssignment"
    result: Result
    choice: "KChoice | None" = None
    kept: float | None = None
    running: Mapping[str, Any] = field(default_factory=dict)

    @property
    def k(self) -> int:
        return len(self.result.centers)

    @property
    def features(self) -> Any:
        """The columns used and `skipped` and, unless it is a folder, the `X` and `scaled` rows."""
        return self.rows.features

    @property
    def notices(self) -> list[str]:
        """What was used, left out, filled in and scaled."""
        return self.rows.notices

    @property
    def labels(self) -> Array:
        """The cluster of each row of the table, or -1 for an outlier or a row left out."""
        return self.rows.labels

    @property
    def distances(self) -> Array:
        """Each row's distance to its centre in scaled units or km, or NaN for a row left out."""
        return self.rows.distances

    @property
    def table(self) -> Any:
        """Every row with `cluster` and `distance`: pandas for pandas, and otherwise polars."""
        return self.rows.table

    @property
    def profile(self) -> Profile:
        """Sizes, centres and what sets each cluster apart, in original units."""
        return self.rows.profile

    @cached_property
    def stability(self) -> Array:
        """(K,) from 0 to 1: how much of each cluster is found again when the rows are resampled."""
        if self.rows.model.size_options:  # A resample has other sizes.
            return np.full(self.k, np.nan)
        rows, options = self._in_memory, {**self.rows.model.objective_options, **self.running}
        X, weights = rows.features.scaled, rows.features.weights
        return cluster_stability(X, rows.kept_labels, self.k, sample_weight=weights, **options)

    @cached_property
    def workloads(self) -> Workloads | None:
        """Each cluster's total weight beside its limits, for a file with weights or size limits."""
        rows, options = self.rows, self.rows.model.size_options
        if not isinstance(rows, Assignment) or not (options or rows.model.was_weighted):
            return None
        return Workloads.of(rows.kept_labels, rows.features.weights, self.k, options)

    @cached_property
    def comparisons(self) -> tuple[Contrast, Contrast | None]:
        """The clusters side by side in the fitted columns, and in the table's others."""
        fitted = Contrast.of_profile(self.profile, self.features.encoder.features)
        return fitted, compare_other_columns(self._in_memory)

    @cached_property
    def segments(self) -> list[Segment]:
        """Each cluster's name, traits, terms and typical rows."""
        found = describe(self.profile.sizes, self.profile.shares, *self.comparisons)
        if self.rows.model.is_on_sphere:
            radii = np.zeros(self.k + 1)  # The last is for the rows that are in no cluster.
            np.fmax.at(radii, self.labels, self.distances)
            found = as_territories(found, self.profile.centers, self.profile.mean, radii[:-1])
        typical = typical_rows(self._in_memory, are_numbered=self._in_memory is self.rows)
        names = self.rows.model.names or [""] * self.k
        return [
            segment._replace(name=name or segment.name, typical_rows=rows)
            for segment, name, rows in zip(found, names, typical, strict=True)
        ]

    @property
    def names(self) -> list[str]:
        return [segment.name for segment in self.segments]

    def renamed(self, names: NewNames) -> Self:
        """The same clusters under the user's names: all in order, or some as {0: "Regulars"}."""
        return replace(self, rows=self.rows.with_model(self.model.renamed(names)))

    @cached_property
    def model(self) -> Model:
        """What assigns later rows to these clusters."""
        model, sizes = self.rows.model, self.rows.sizes
        encoder = model.encoder
        if not isinstance(self.features, Features):  # A folder's means may have needed no pass yet.
            encoder = replace(encoder, means=np.asarray(self.profile.mean))
        return replace(model, encoder=encoder, names=tuple(self.names), shares=sizes / sizes.sum())

    @property
    def remarks(self) -> list[str]:
        """How K was chosen, and how many rows a refit moved."""
        lines = [] if self.choice is None else [self.choice.advice]
        if self.kept is not None:
            n_rows = int(self.rows.sizes.sum()) + self.rows.n_trimmed
            about = "" if self._in_memory is self.rows else "about "
            lines.append(
                f"Against the earlier model, {self.kept:.1%} of the rows keep their cluster, and "
                f"{about}{round((1 - self.kept) * n_rows):,} moved."
            )
        return lines

    @cached_property
    def is_proven_optimal(self) -> bool:
        """Whether the certificate holds. It is for the plain SSE, and is not tried on a folder."""
        with delaying_forks():
            from rechw.certificate import certify

        if not (isinstance(features := self.features, Features) and self.result.converged):
            return False
        if self.rows.model.metric != "euclidean" or self.rows.model.trim:
            return False
        return bool(certify(features.scaled, self.result.labels, sample_weight=features.weights))

    @cached_property
    def agreement(self) -> dict[str, float] | None:
        """The accuracy, ARI and NMI against `truth`, less the outliers and blank labels."""
        with delaying_forks():
            from rechw import metrics

        if (truth := getattr(self.features, "truth", None)) is None:
            return None
        known = (self.result.labels >= 0) & (truth != "" if truth.dtype == object else True)
        indices = {"accuracy": metrics.accuracy, "ari": metrics.ari, "nmi": metrics.nmi}
        return {n: index(truth[known], self.result.labels[known]) for n, index in indices.items()}

    def write(self, path: Location) -> list[str]:
        """Write every row with its cluster, as `rechw fit -o` does. Returns notices of that."""
        return self.rows.write(path)

    def report(self, path: Location, *, title: str | None = None, **options: Any) -> None:
        """Write the HTML report, as `rechw fit --report` does. Options are `render_report`'s."""
        with delaying_forks():
            from rechw.report import Findings, write_report

        if not isinstance(rows := self.rows, Assignment):
            raise InputError("a report works on a single file, not on a folder")
        features, model = rows.features, rows.model
        check_suffix(path, ".html")
        check_destination(path, [features.table.source])
        findings = Findings(
            self.profile,
            self.segments,
            *self.comparisons,
            self.stability,
            self.remarks,
            self.workloads,
        )
        details = {"Scaling": model.scaling.method, "Metric": model.metric}
        details = {"Distances": "km, on the sphere"} if model.is_on_sphere else details
        # The reader has no use for the writer's folders.
        source, name = features.table.source, Path(features.table.source).name
        notices = [line.replace(source, name) for line in options.pop("notices", self.notices)]
        write_report(
            path,
            features.X,
            self.result,
            **{**rows.for_plots, "details": details, "notices": notices, **options},
            title=title or f"Clusters in {name}",
            findings=findings,
        )

    @cached_property
    def _in_memory(self) -> Assignment:
        """All rows or, of a folder, a sample."""
        if isinstance(self.rows, Assignment):
            return self.rows
        return Assignment(None, self.features.sampled, self.rows.model)

    def __repr__(self) -> str:
        summary = f"Clustering(k={self.k}, sse={self.result.inertia:.6g})"
        return "\n".join([summary, *self.remarks, *self.notices])

    def _repr_html_(self) -> str:
        with delaying_forks():
            from rechw.report.page import render_summary

        return render_summary(self.segments, self.stability, self.remarks, self.notices)
