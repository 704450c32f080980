"""Tables as CSV and LaTeX, in which text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, these would be read as options of the line break
)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table as CSV. Pass numbers as numbers: text that a spreadsheet would run gets a leading '."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in (header, *rows))
    return text.getvalue()


def latex_text(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """Return a ``tabular`` that needs no package. The first `labels` columns are aligned left."""
    head, *body = (
        " & ".join(str(cell).translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows)
    )
    columns = "l" * labels + "r" * (len(header) - labels)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
