"""Postcode to LSOA to Census table TS021 and the deprivation index."""

from fairaudit.portfolio.geography.join import join_geography

__all__ = ["join_geography"]
