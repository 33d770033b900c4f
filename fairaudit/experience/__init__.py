"""Exposure, prices and claims by group: what every disparity is worked out from."""
