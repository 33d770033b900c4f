"""Every alternative price that the audit can make, declared once, in the order of the pack."""

from dataclasses import dataclass
from typing import Literal

from fairaudit.results.declared import ByName

SELECTED = "selected"  # the pick, which is chosen among the corrections and is not one of them
LEAST_CHANGE, LOADING = "least_change", "least_change_loading"
BLIND = "without_attribute"


@dataclass(frozen=True)
class Method:
    name: str
    family: Literal["least_change", "blind", "cost", "refit", "adjustment"]  # a family is made together


CORRECTIONS = ByName(
    "correction",
    (
        Method(LEAST_CHANGE, "least_change"),
        Method(LOADING, "least_change"),
        Method(BLIND, "blind"),
        Method("discrimination_free", "cost"),
        Method("marginal", "cost"),
        Method("kl_cell", "cost"),
        Method("kl_book", "cost"),
        Method("kl_barycentre", "cost"),
        Method("reweighted", "refit"),
        Method("without_proxies", "refit"),
        Method("orthogonal", "refit"),
        Method("multicalibrated", "adjustment"),
        Method("transport", "adjustment"),
    ),
)


def family(name: str) -> list[str]:
    return [method.name for method in CORRECTIONS.values() if method.family == name]
