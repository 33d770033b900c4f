"""Every stage and check, declared once."""

from dataclasses import dataclass
from typing import Literal

from fairaudit.results.corrections import CORRECTIONS
from fairaudit.results.declared import ByName

STAGES = ("outcomes", "proxies", "sensitivity", "correction", "pareto", "renewal")


@dataclass(frozen=True)
class Check:
    name: str
    stage: str
    threshold: str | None  # its key in the spec's `thresholds`; with none, it is shown without a status
    scale: Literal["ratio", "change", "share"] = "ratio"  # no effect is 1 for a ratio, and otherwise 0
    if_permitted: bool = False  # it is judged even for an attribute that the firm may rate on
    raw: bool = False  # it takes no account of risk, so a marker that is judged at equal cost is spared it
    tailored: bool = False  # findings/ has conclusions and actions for it; otherwise a flag gets plain ones

    @property
    def no_effect(self) -> float:
        return float(self.scale == "ratio")


CHECKS = ByName(
    "check",
    (
        Check("price_gap", "outcomes", "price_gap", raw=True, tailored=True),
        Check("adjusted_gap", "outcomes", "adjusted_gap", if_permitted=True, tailored=True),
        Check("gap_beyond_claims", "outcomes", "gap_beyond_claims", if_permitted=True, tailored=True),
        Check("calibration", "outcomes", "calibration", if_permitted=True, tailored=True),
        Check("multicalibration", "outcomes", "calibration", if_permitted=True, tailored=True),
        Check("direct_use", "proxies", "direct_use", tailored=True),
        Check("segment_gap", "proxies", "segment_gap", if_permitted=True, tailored=True),
        Check("factor", "proxies", "price_impact", "change", raw=True, tailored=True),
        Check("joint", "proxies", "joint_impact", "change", raw=True, tailored=True),
        Check("proxy_effect", "sensitivity", "proxy_effect", "change", raw=True, tailored=True),
        Check("direct_effect", "sensitivity", None),
        Check("renewal_gap", "renewal", "renewal_gap", tailored=True),
        Check("renewal_disparity", "renewal", "renewal_gap", if_permitted=True, tailored=True),
        Check("flip", "sensitivity", "flip_share", "share", tailored=True),
        Check("enbp", "renewal", "enbp_share", "share", tailored=True),
    ),
)


def stage_of(name: str) -> str:
    """A whole stage or one correction can go untested, as a check can."""
    return name if name in STAGES else "correction" if name in CORRECTIONS else CHECKS[name].stage
