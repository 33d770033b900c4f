"""Rating tables as firms keep them, which docs/models.md describes.

A file's `sheets` hold `entries` in one of the `layouts`. Those are `read` into `rows`, with their `bands`,
and built into `terms`. `write` puts new relativities back in the cells that they came from.
"""
