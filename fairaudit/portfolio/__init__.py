"""Typed columns in, the encoded Portfolio out, with every row accounted for."""
