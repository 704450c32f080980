"""The tables in docs/settings.md come from the models."""

import typing
from pathlib import Path

from rgbtfuse.core.workers import WorkerSettings
from rgbtfuse.evaluation.experiments import ExperimentSettings
from rgbtfuse.evaluation.protocols.base import ScoringSettings
from rgbtfuse.stream import fuser
from rgbtfuse.stream.alignment import AlignSettings
from rgbtfuse.stream.live_pairs import LiveSettings
from rgbtfuse.stream.pairs import StoredPairSettings
from rgbtfuse.tracking import registry
from rgbtfuse.workflows import align, compare, fuse, metrics, train

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARK = "<!-- The rest is written by: python -m tests.test_settings_page -->\n"
GROUPS = {
    "Fusion": ("`fuse`, `Fuser`, and every tracker", fuser.settings_models()),
    "Trackers": ("`create_tracker`, `track`, `live` and `eval`", registry.settings_models()),
    "Recordings": ("`open_pairs`, `fuse` and `track`", [StoredPairSettings]),
    "Folders": ("`rgbtfuse fuse`", [fuse.FileSettings]),
    "Live sources": ("`open_pairs`, `LivePipeline`, `live` and `align`", [LiveSettings]),
    "Alignment": ("`align`", [AlignSettings, align.SamplingSettings]),
    "Experiments": ("`eval`", [ExperimentSettings]),
    "Scoring": ("`eval` and `report`", [ScoringSettings]),
    "Workers": ("`eval` and `rgbtfuse fuse`", [WorkerSettings]),
    "Metrics": ("`metrics` and `compare`", [metrics.MetricSettings, compare.CompareSettings]),
    "Training": ("`train`", train.settings_models()),
}


def row(name, field):
    default = field.default if isinstance(field.default, tuple) else [field.default]
    shown = "" if field.default is None else f"`{','.join(map(str, default))}`"
    kinds = (field.annotation, *typing.get_args(field.annotation))
    choices = [f"`{choice}`" for kind in kinds for choice in typing.get_args(kind) if isinstance(choice, str)]
    return f"| `{name}` | {shown} | {', '.join(choices)} | {field.description} |\n"


def tables():
    text = ""
    for title, (users, models) in GROUPS.items():
        fields = {name: field for model in models for name, field in model.model_fields.items()}
        text += (
            f"\n## {title}\n\nFor {users}.\n\n| Setting | Default | Choices | Meaning |\n|---|---|---|---|\n"
        )
        text += "".join(row(name, field) for name, field in fields.items())
    return text


def test_the_page_shows_the_models():
    assert PAGE.read_text("utf-8").partition(MARK)[2] == tables()


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(MARK)[0] + MARK + tables(), "utf-8")
