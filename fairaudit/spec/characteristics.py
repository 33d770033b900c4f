"""The characteristics on which no evidence permits rating."""

import re

# Schedule 3 of the Equality Act 2010 has no exception for race, which takes in colour, nationality and
# ethnic origin. SI 2012/2992 removed the one for sex.
NEVER_PERMITTED = {
    "sex": r"sex|gender|(fe)?male",
    "race": r"race|racial|ethnic\w*|nationality|national origins?|minority",
}


def never_permitted(column: str, characteristic: str | None) -> str | None:
    """`sex` or `race`, by the characteristic that the spec gives, or else by the column's name."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", characteristic or column).lower()
    found = (name for name, pattern in NEVER_PERMITTED.items() if re.search(rf"\b({pattern})\b", words))
    return next(found, None)
