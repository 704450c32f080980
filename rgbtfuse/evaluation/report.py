"""A report: one self-contained page, and the same scores as JSON, CSV and LaTeX."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output, read_text, write_file
from rgbtfuse.evaluation.pages import data_uri, render_page
from rgbtfuse.evaluation.plots import Plot, draw_plots
from rgbtfuse.evaluation.results import Results, Section, Table, figure
from rgbtfuse.evaluation.scores import RESAMPLES
from rgbtfuse.evaluation.tables import csv_text, latex_text
from rgbtfuse.evaluation.thumbnails import MAX_THUMBNAILS, failure_thumbnails

PAGE = "report.html"
_INDEX = "report.json"
_TABLES = ("report.csv", "report.tex", "sequences.csv", "tags.csv")


def write_report(
    results: Results,
    folder: Path,
    *,
    title: str = "Tracking results",
    preface: str = "",
    video: str = "",
    pdf: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write the page, the tables and the plots into `folder`, and return the page's path.

    An earlier report's files are replaced; any other file only with `overwrite`. The page opens with the
    paragraph `preface`, and plays `video`, the name of a file beside it.
    """
    sections = [section for section in results.sections if section.rows]
    plots = [list(draw_plots(section, ("svg", "pdf") if pdf else ("svg",))) for section in sections]
    files: dict[str, str | bytes] = {
        f"{section.protocol.name}_{plot.key}.{suffix}": content
        for section, drawn in zip(sections, plots, strict=True)
        for plot in drawn
        for suffix, content in plot.files.items()
    }
    latex = "\n".join(latex_text(*section.ranking(), labels=2) for section in sections)
    tables = (
        _scores_csv(sections),
        latex,
        _breakdown_csv(sections, "sequences"),
        _breakdown_csv(sections, "tags"),
    )
    files |= dict(zip(_TABLES, tables, strict=True))
    files[PAGE] = render_page(
        "report.html",
        title=title,
        preface=preface,
        video=video,
        warnings=[*map(str, results.errors), *results.notes],
        sections=list(map(_view, sections, plots)),
        resamples=RESAMPLES,
        max_thumbnails=MAX_THUMBNAILS,
    )
    earlier = check_report_folder(folder, overwrite=overwrite)
    for name in files:
        check_output(folder / name, overwrite=overwrite or name in earlier)
    for name in earlier - {*files, _INDEX}:  # an old plot must not pass for one of these results
        (folder / name).unlink(missing_ok=True)
    index = results.as_json(curves=True) | {"report_files": [_INDEX, *files]}
    for name, content in {_INDEX: json.dumps(index, allow_nan=False) + "\n", **files}.items():
        # The name of a folder need not be valid Unicode.
        write_file(
            folder / name,
            content.encode(errors="replace") if isinstance(content, str) else content,
            overwrite=True,
        )
    return folder / PAGE


def check_report_folder(folder: Path, *, overwrite: bool) -> set[str]:
    """Refuse a folder where a report would replace other files. Return the files of the report in it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the report.")
    try:
        earlier = set(json.loads(read_text(folder / _INDEX, 1 << 30))["report_files"])
        earlier &= {path.name for path in folder.iterdir()}
    except (ValueError, KeyError, TypeError):
        earlier = set()
    for name in (PAGE, _INDEX, *_TABLES):
        check_output(folder / name, overwrite=overwrite or name in earlier)
    return earlier


def _keys(sections: list[Section]) -> list[str]:
    return list(dict.fromkeys(measure.key for section in sections for measure in section.protocol.measures))


def _scores_csv(sections: list[Section]) -> str:
    keys, names = _keys(sections), ["name", "tracker", "input", "protocol"]
    header = [*names, *keys, "fps", "sequences", "missing", "eao_from", "eao_to"]
    rows = [
        [row.get(key) for key in (*names, *keys, "fps")]
        + [len(row["sequences"]), len(row["missing"]), *row.get("eao_interval", (None, None))]
        + [bound for key in keys for bound in row["intervals"].get(key) or (None, None)]
        for section in sections
        for row in section.rows
    ]
    return csv_text(header + [f"{key}_{end}" for key in keys for end in ("low", "high")], rows)


def _breakdown_csv(sections: list[Section], by: str) -> str:
    rows = [row for section in sections for row in section.rows]
    keys = list(dict.fromkeys(key for row in rows for scores in row["sequences"].values() for key in scores))
    return csv_text(
        ["name", "protocol", by.removesuffix("s"), *keys],
        (
            [row["name"], row["protocol"], name, *map(scores.get, keys)]
            for row in rows
            for name, scores in row[by].items()
        ),
    )


def _breakdown(section: Section, by: str) -> Iterator[tuple[str, Table]]:
    """Yield a table for each measure, with a column for each run and a row for each sequence or tag."""
    rows = section.rows
    names = [sequence.name for sequence in section.sequences] if by == "sequences" else list(rows[0][by])
    for key, label, decimals in section.measures:
        if names and key in next(iter(rows[0][by].values())):
            cells = [
                [name, *(figure(row[by].get(name, {}).get(key), decimals) for row in rows)] for name in names
            ]
            yield label, ([by.removesuffix("s").title(), *(row["name"] for row in rows)], cells)


def _comparison(section: Section) -> Table:
    rows = []
    for row in section.rows:
        if bounds := row["behind_best"]:
            gap = section.rows[0][row["ranked_by"]] - (row[row["ranked_by"]] or 0)
            verdict = (
                "Too few sequences to tell" if row["distinct"] is None else "Yes" if row["distinct"] else "No"
            )
            rows.append(
                [*section.label(row), figure(gap), f"[{figure(bounds[0])}, {figure(bounds[1])}]", verdict]
            )
    return ["Tracker", "Input", "Behind by", "95 % interval", "Beyond chance?"], rows


def _view(section: Section, plots: list[Plot]) -> dict[str, Any]:
    thumbnails = failure_thumbnails(section)
    labels = {measure.key: measure.label for measure in section.measures}
    return {
        "protocol": section.protocol,
        "sequences": len(section.sequences),
        "frames": sum(map(len, section.sequences)),
        "sized": all(sequence.size for sequence in section.sequences),
        "ranking": section.ranking(intervals=True),
        "best": section.rows[0]["name"],
        "ranked_by": labels.get(section.rows[0]["ranked_by"], ""),
        "comparison": _comparison(section),
        "plots": [(plot.title, data_uri(plot.files["svg"], "image/svg+xml")) for plot in plots],
        "breakdowns": {
            title: list(_breakdown(section, by))
            for title, by in (("By tag", "tags"), ("By sequence", "sequences"))
        },
        "failures": {row["name"]: thumbnails[row["name"]] for row in section.rows if thumbnails[row["name"]]},
        "records": {
            row["name"]: json.dumps(row["record"], indent=1) for row in section.rows if row["record"]
        },
    }
