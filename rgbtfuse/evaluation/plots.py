"""The plots of a report."""

import io
import itertools
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rgbtfuse.evaluation.protocols.base import Curve
from rgbtfuse.evaluation.results import Section, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # names come from files
    "svg.fonttype": "none",
    "svg.hashsalt": "rgbtfuse",
    "pdf.fonttype": 42,
    "axes.grid": True,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e2e6ec",
    "legend.frameon": False,
}
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
)  # safe for colour blindness
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^v<>P"
_WIDTH, _AXES_HEIGHT, _LINE_HEIGHT, _LONGEST_LABEL = 4.0, 2.5, 0.18, 50


class Plot(NamedTuple):
    """A plot, as the content of a file for each format."""

    key: str
    title: str
    files: dict[str, bytes]


def draw_plots(section: Section, formats: tuple[str, ...]) -> Iterator[Plot]:
    """Yield the protocol's curves, and the accuracy-robustness plot where it has those measures."""
    import matplotlib

    curves: list[Curve | None] = list(section.protocol.curves)
    if "robustness" in section.rows[0]:
        curves.insert(1, None)
    for curve in curves:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws an SVG's text
            plot = _draw(section, curve, formats)
        yield plot


def _draw(section: Section, curve: Curve | None, formats: tuple[str, ...]) -> Plot:
    from matplotlib.figure import Figure

    # The margins are fixed, since a layout engine would draw everything twice.
    below = 0.6 + _LINE_HEIGHT * len(section.rows)
    height = below + _AXES_HEIGHT + 0.3
    page = Figure(figsize=(_WIDTH, height))
    axes = page.add_axes((0.14, below / height, 0.83, _AXES_HEIGHT / height))
    handles, labels = [], []
    looks = zip(itertools.cycle(itertools.product(_DASHES, _COLOURS)), itertools.cycle(_MARKERS))
    for row, ((dash, colour), marker) in zip(section.rows, looks, strict=False):
        label = " ".join(part for part in section.label(row) if part != "-")[:_LONGEST_LABEL]
        label = "".join(filter(str.isprintable, label))
        if curve:
            handles += axes.plot(curve.x, np.array(row["curves"][curve.key], float), dash, color=colour)
            label += f" [{figure(row[curve.measure])}]" if curve.measure else ""
        else:
            handles += _draw_point(axes, row, marker, colour)
        labels.append(label)
    if curve:
        key, title = curve.key.removesuffix("_curve"), curve.title
        axes.set(xlabel=curve.x_label, ylabel=curve.y_label, xlim=(0, max(curve.x[-1], 1e-3)), ylim=(0, 1.01))
        if key == "eao" and (span := section.protocol.eao_interval):
            axes.axvspan(*span, color="#0072b2", alpha=0.08, linewidth=0)
    else:
        key, title = "accuracy_robustness", "Accuracy and robustness"
        axes.set(xlabel="Robustness", ylabel="Accuracy")
    axes.set_title(title)
    axes.xaxis.set_label_coords(0.5, -0.1)
    axes.yaxis.set_label_coords(-0.125, 0.5)
    page.legend(handles, labels, loc="lower left", labelspacing=0.35)
    files = {}
    for suffix in formats:
        page.savefig(
            content := io.BytesIO(),
            format=suffix,
            metadata={"Date" if suffix == "svg" else "CreationDate": None},
        )
        files[suffix] = content.getvalue()
    return Plot(key, title, files)


def _draw_point(axes: "Axes", row: dict[str, Any], marker: str, colour: str) -> list[Any]:
    x, y = np.array([row["robustness"], row["accuracy"]], float)
    across, upright = (row["intervals"][key] or [np.nan] * 2 for key in ("robustness", "accuracy"))
    axes.plot([*across, np.nan, x, x], [y, y, np.nan, *upright], color=colour, alpha=0.35, linewidth=1)
    return axes.plot(x, y, marker, color=colour)
