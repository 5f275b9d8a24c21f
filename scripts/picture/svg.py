"""A screen's cells as SVG. The reader's font is unknown, so each word is pinned to its cells."""

import re
from collections import Counter
from collections.abc import Iterator
from html import escape
from itertools import groupby

from .cells import Look, Row

WIDTH, HEIGHT, BASELINE, MARGIN = 9, 19, 14, 8
FONT = "15px ui-monospace,Menlo,'DejaVu Sans Mono',Consolas,monospace"
BARS = {
    "│": [(4, 0, 1, HEIGHT)],
    "─": [(0, 9, WIDTH, 1)],
    "├": [(4, 0, 1, HEIGHT), (4, 9, 5, 1)],
    "▌": [(0, 0, 4, HEIGHT)],
}
"""Characters that must meet their neighbours, as in a terminal: the left, top, width and height of each stroke."""


def drawn(rows: list[Row], title: str) -> str:
    width, height = len(rows[0]) * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    ((ground, _),) = Counter(look.background for row in rows for _, look in row).most_common(1)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="{-MARGIN} {-MARGIN} {width} {height}" style="font:{FONT}">',
            f"<title>{escape(title)}</title>",
            f'<rect x="{-MARGIN}" y="{-MARGIN}" width="{width}" height="{height}" rx="6" fill="#{ground:06x}"/>',
            "<style>g rect{shape-rendering:crispEdges}</style>",
            *(
                f'<g transform="translate(0 {at * HEIGHT})">{"".join(_row(row, ground))}</g>'
                for at, row in enumerate(rows)
            ),
            "</svg>\n",
        ]
    )


def _row(row: Row, ground: int) -> Iterator[str]:
    for colour, run in groupby(range(len(row)), lambda column: row[column][1].background):
        if colour != ground:
            columns = list(run)
            yield _box(columns[0] * WIDTH, 0, len(columns) * WIDTH, HEIGHT, colour)
    for look, run in groupby(range(len(row)), lambda column: row[column][1]):
        columns = list(run)
        yield from _words([row[column][0] for column in columns], columns[0], look)


def _words(cells: list[str], start: int, look: Look) -> Iterator[str]:
    style = f'fill="#{look.foreground:06x}"' + ' font-weight="bold"' * look.bold + ' font-style="italic"' * look.italic
    # A symbol may come from another font, with another width, so it stands alone.
    shape = "".join("?" if not cell.isascii() else "w" if cell.strip() else " " for cell in cells)
    for word in re.finditer(r"w+(?: w+)*|\?", shape):
        text, left = "".join(cells[word.start() : word.end()]), (start + word.start()) * WIDTH
        if strokes := BARS.get(text):
            yield from (_box(left + x, y, width, height, look.foreground) for x, y, width, height in strokes)
        else:
            length = f' textLength="{len(text) * WIDTH}"' * (len(word[0]) > 1)
            yield f'<text x="{left}" y="{BASELINE}"{length} {style}>{escape(text, quote=False)}</text>'


def _box(left: int, top: int, width: int, height: int, colour: int) -> str:
    return f'<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="#{colour:06x}"/>'
