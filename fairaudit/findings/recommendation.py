"""Which correction the evidence points to, and why."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from fairaudit.findings.diagnosis import PRICED
from fairaudit.findings.risk import BORNE_OUT, _against_claims
from fairaudit.results.codes import FLAGGED, Status
from fairaudit.results.corrections import BLIND, LEAST_CHANGE, LOADING
from fairaudit.results.view import Row, Rows, Tables

NONE = "none"
DIRECT = ("flip", "direct_use", "segment_gap")
UNFAIR = (*DIRECT, "adjusted_gap", "proxy_effect", "gap_beyond_claims", "price_gap")


class Ground(StrEnum):
    """Gravest first: the first that holds is the reason given."""

    direct_use = auto()
    loading = auto()
    proxy_effect = auto()
    beyond_claims = auto()
    unsettled = auto()  # a gap is flagged, and the claims cannot say whether it is risk
    follows_risk = auto()
    no_flag = auto()  # on none of these grounds


@dataclass(frozen=True)
class Recommendation:
    reason: Ground
    method: str
    attributes: list[str]
    factors: list[str]  # those flagged for carrying these attributes' gaps, the largest first

    @property
    def fact(self) -> dict[str, object]:
        return vars(self) | {"reason": self.reason.value}


def recommend(t: Tables, paid: str, made: Collection[str], distorted: bool) -> Recommendation:
    """`made` names the corrections that move a price. A `distorted` premium carries a risk loading."""
    for reason, found, methods in _grounds(t, paid, made, distorted):
        if attributes := found.distinct("attribute"):
            carriers = t.proxies.where(attribute=attributes, pattern=PRICED).largest("price_impact")
            method = next((name for name in methods if name in made), NONE)
            return Recommendation(reason, method, attributes, carriers.distinct("factor"))
    return Recommendation(Ground.no_flag, NONE, [], [])


def open_to_repricing(t: Tables, audited: str) -> bool:
    """Whether the audited price has a flag that another price could answer. If not, it is the pick."""
    return bool(t.findings.where(check=UNFAIR, subject=audited, status=FLAGGED))


def _grounds(
    t: Tables, paid: str, made: Collection[str], distorted: bool
) -> Iterator[tuple[Ground, Rows, list[str]]]:
    """Each ground's findings, and the corrections that answer it, the best first."""
    flags, without_proxying = (
        t.findings.where(status=FLAGGED),
        "marginal" if distorted else "discrimination_free",
    )
    proxying, gaps = flags.where(check="proxy_effect"), flags.where(check="price_gap")
    # A price made blind still proxies. The corrections for that start from it, and so remove both.
    blind = [without_proxying, BLIND] if proxying else [BLIND]
    # A segment that is loaded only at equal cost may be so through a factor, or for a permitted attribute.
    outright = flags.where(check=("flip", "direct_use")).distinct("attribute")
    outright += t.segments.where(basis="equal_factors").distinct("attribute")
    yield Ground.direct_use, flags.where(check=DIRECT, attribute=outright), blind if BLIND in made else []
    yield Ground.loading, flags.where(check=("adjusted_gap", "segment_gap")), [LOADING]
    yield Ground.proxy_effect, proxying, [without_proxying]
    yield Ground.beyond_claims, flags.where(check="gap_beyond_claims"), [LEAST_CHANGE]
    # The premium's gap decides, where it has one: it is what customers pay.
    deciding = {gap.attribute: gap for gap in [*gaps, *gaps.where(subject=paid)]}
    unsettled = [name for name, gap in deciding.items() if not _follows_risk(t, gap)]
    yield Ground.unsettled, gaps.where(attribute=unsettled), []
    yield Ground.follows_risk, gaps, []


def _follows_risk(t: Tables, gap: Row) -> bool:
    whose = {"attribute": gap.attribute, "subject": gap.subject}
    cleared = t.findings.where(check="gap_beyond_claims", **whose, status=Status.green)
    return bool(cleared) or _against_claims(t, gap) in BORNE_OUT
