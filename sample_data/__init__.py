"""Synthetic books with planted effects. docs/samples.md says what an audit should find in them."""
