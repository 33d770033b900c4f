"""The encoded book that every stage reads.

Rows stand in the order of a seeded hash of the policy, with one policy's rows side by side. So the
file's row order changes nothing, and the first n rows are a random sample.

In `Portfolio.frame` a number is always Float64, with null and never NaN for what is missing. A label is
an Enum of its sorted levels, and the id is Int64 or String. Spellings that differ only in letter case
are merged, except in a column that a model file reads: to a model, `a` and `A` may be two levels.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from fairaudit.stats.arrays import Codes, Flags, Floats


@dataclass(frozen=True)
class Coding:
    """How a column's values become codes. Plain data, so that an export can hold it as JSON.

    A nominal column has one label a level, sorted. A numeric one has `edges`: code k holds
    edges[k - 1] <= value < edges[k]. Either way the last code is for missing and unseen values.
    """

    name: str
    labels: tuple[str, ...]
    edges: tuple[float, ...] | None = None

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def ordered(self) -> bool:
        return self.edges is not None


@dataclass(frozen=True)
class Factor:
    coding: Coding
    codes: Codes  # the smallest of uint8, uint16 and uint32 that fits


@dataclass(frozen=True)
class Attribute:
    """A protected attribute, or a marker such as deprivation. Every group has at least one row."""

    name: str
    kind: Literal["category", "bands", "share"]
    labels: tuple[str, ...]  # bands and quintiles run from low to high; "Unknown" comes last
    codes: Codes  # uint8
    reference: int
    unknown: int | None = None
    values: Floats | None = None  # the number behind a band or share; NaN where unknown
    examples: tuple[Any, ...] = ()  # a raw value for each group (a band's median), for the flip test
    cluster: Codes | None = None  # dense codes from 0; a row with no area is a cluster of its own policy
    permitted: bool = False
    marker: bool = False

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def corrected(self) -> bool:
        """Whether a fair price must be blind to it."""
        return not (self.permitted or self.marker)


@dataclass(frozen=True)
class Offered:
    """What the ENBP test reads: the audited rows in their order, and after them the rows set aside."""

    tenure: Floats
    enbp: Floats  # NaN where not given
    policy: Codes | None
    term: Codes | None
    start: pl.Series | None
    year: Factor | None
    aside_premium: Floats  # of the rows set aside alone; NaN where not known
    aside_source_row: Codes


@dataclass(frozen=True)
class Portfolio:
    frame: pl.DataFrame  # the id, factors, attributes, price columns and model inputs, typed by role
    source_row: Codes  # each row's position among the file's data rows
    source_rows: int  # data rows in the file, with those set aside or filtered out
    policy: Codes | None  # rising from 0; None when every row is a policy of its own
    exposure: Floats  # years, above zero
    factors: dict[str, Factor]
    attributes: dict[str, Attribute]
    claim_count: Floats | None = None
    claim_amount: Floats | None = None  # at ultimate, where the spec gives `development`
    premium: Floats | None = None
    holdout: Flags | None = None
    tenure: Floats | None = None  # years; NaN where unknown
    offered: Offered | None = None  # where the book has an ENBP
    period: Factor | None = None  # labels in date order, such as 2026-Q1
    year: Factor | None = None  # the year in which each row starts; the last code is for no date
    term: Codes | None = None  # each row's policy term, from 0; None when every row is a term of its own
    years: float = 1.0  # of business in the book: a total over this is a total a year
    peril_claims: pl.DataFrame | None = None  # `row`, `peril` and `amount`, where the claims name perils
    segments: dict[str, Factor] = field(default_factory=dict)  # renewal.by, controls, sensitivity.segments
    source_ids: pl.Series | None = None  # the id of every data row, in the file's order
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # reconciliation, for the pack
    facts: dict[str, Any] = field(default_factory=dict)  # plain JSON values, for the pack

    @property
    def rows(self) -> int:
        return len(self.exposure)

    def column(self, name: str) -> Floats:
        return np.asarray(self.frame[name].to_numpy(), dtype=np.float64)
