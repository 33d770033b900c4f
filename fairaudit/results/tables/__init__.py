"""Every table of the pack, declared once. docs/tables.md is written from these, a heading a module."""

from fairaudit.results.declared import ByName
from fairaudit.results.tables import (
    areas,
    changes,
    corrections,
    direct_use,
    front,
    outcomes,
    proxies,
    remedy,
    renewal,
    scope,
    sensitivity,
    street,
    tails,
    verdicts,
)

SECTIONS = (
    verdicts,
    scope,
    outcomes,
    areas,
    tails,
    direct_use,
    proxies,
    street,
    sensitivity,
    remedy,
    corrections,
    front,
    renewal,
    changes,
)
TABLES = ByName("table", (table for section in SECTIONS for table in section.TABLES))
