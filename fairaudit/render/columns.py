"""The widths of a table's columns. Left to itself, WeasyPrint sets each cell three times to find them."""

from collections.abc import Sequence
from typing import NamedTuple

from fairaudit.render.drawing.canvas import WIDTH
from fairaudit.render.drawing.lettering import width

ROOMY = 0.85  # of the width: the most that the columns may need
PADDING = 8  # points, as in style.css.j2


class Cell(NamedTuple):
    text: str
    bold: bool
    wraps: bool


def column_shares(columns: Sequence[Sequence[Cell]]) -> list[float] | None:
    """Each gets what it must have, and a share of the rest by what it could use. None where that is tight."""

    def widest(cells: Sequence[Cell], wrapped: bool) -> float:
        parts = (
            (part, c.bold) for c in cells for part in (c.text.split(" ") if wrapped and c.wraps else [c.text])
        )
        return PADDING + max(width(part, bold=bold) for part, bold in parts)

    least, most = ([widest(cells, wrapped) for cells in columns] for wrapped in (True, False))
    # These widths are generous, so in a tight table the figures would starve the words.
    if sum(least) > ROOMY * WIDTH and sum(most) > WIDTH:
        return None
    part = (WIDTH - sum(least)) / (sum(most) - sum(least)) if sum(most) > WIDTH else 1
    widths = [low + part * (high - low) for low, high in zip(least, most, strict=True)]
    return [each / sum(widths) for each in widths]
