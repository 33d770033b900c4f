"""Who pays more, for one attribute: the gap that its row of page one is about."""

from dataclasses import dataclass
from typing import Any

from fairaudit.findings.statement import Statement, state
from fairaudit.results.codes import FLAGGED, Status
from fairaudit.results.statements import Conclusion
from fairaudit.results.view import Row


def dearer(group: str | None, reference: str, money: float | None) -> dict[str, Any]:
    """A figure against the reference group, turned so that `group` is the one that pays more."""
    if money is not None and money < 0:
        return {"group": reference, "against": group, "money": -money}
    return {"group": group, "against": reference, "money": money}


@dataclass(frozen=True)
class WidestGap:
    finding: Row  # on the price paid
    reference: str
    material: bool  # flagged; or as wide as a flag, where the attribute's raw gap has no status

    @property
    def whose(self) -> dict[str, str]:
        return {"attribute": self.finding.attribute, "group": self.finding.group}

    @property
    def sign(self) -> int:
        """What turns a part of the gap into a part of what the dearer group pays more."""
        return -1 if (self.finding.money or 0) < 0 else 1

    def about(self, code: Conclusion, **figures: Any) -> Statement:
        turned = dearer(self.finding.group, self.reference, self.finding.money) | {"money": None}
        return state(code, attribute=self.finding.attribute, **turned | figures)


def widest_gap(finding: Row, reference: str, amber: float) -> WidestGap:
    clear = finding.low is not None and not finding.low <= 1 <= finding.high
    wide = finding.status is None and clear and abs(finding.value - 1) >= amber
    return WidestGap(finding, reference, (finding.status in FLAGGED or wide) and finding.money is not None)


def who_pays(gap: WidestGap, status: Status) -> Statement:
    """`status` is the attribute's, over all its findings."""
    found = gap.finding
    if found.value is None or found.money is None:
        code = Conclusion.groups_too_small
    elif gap.material:
        code = Conclusion.gap
    elif found.status != Status.insufficient:
        code = Conclusion.gap_within
    elif found.reason:
        code = Conclusion.gap_in_part_of_book
    else:
        clear = found.low is not None and not found.low <= 1 <= found.high
        code = Conclusion.gap_near_limit if clear else Conclusion.gap_unsettled
    return state(code, found, status=status, **dearer(found.group, gap.reference, found.money))
