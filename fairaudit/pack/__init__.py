"""A pack's folder: results.json, the tables, and the way back from them."""
