"""Fairness audit of insurance prices, with an evidence pack for governance."""

__version__ = "0.1.0"
