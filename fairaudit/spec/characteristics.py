"""The protected characteristics that a column can stand for."""

import re

PROTECTED = {
    "sex": r"sex|gender|(fe)?male",
    "race": r"race|racial|ethnic\w*|nationality|national origins?|minority",
    "age": r"age",
    "disability": r"disab\w+",
    "religion": r"religio\w+|faith|belief",
}
# Schedule 3 of the Equality Act 2010 has no exception for race, which takes in colour, nationality and
# ethnic origin. SI 2012/2992 removed the one for sex.
NEVER_PERMITTED = ("sex", "race")


def characteristic_of(column: str, characteristic: str | None) -> str | None:
    """By the characteristic that the spec gives, or else by the column's name."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", characteristic or column).lower()
    found = (name for name, pattern in PROTECTED.items() if re.search(rf"\b({pattern})\b", words))
    return next(found, None)


def never_permitted(column: str, characteristic: str | None) -> str | None:
    found = characteristic_of(column, characteristic)
    return found if found in NEVER_PERMITTED else None
