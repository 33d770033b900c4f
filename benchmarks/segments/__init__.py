"""The segment search against other tools that look for a subgroup."""
