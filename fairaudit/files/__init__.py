"""Outputs that appear whole or not at all, and the manifest that seals them."""
