"""Postcode to small area, and on to the Census tables and the deprivation index."""

from fairaudit.portfolio.geography.join import join_geography

__all__ = ["join_geography"]
