"""Protocols by name."""

from collections.abc import Sequence

from rgbtfuse.evaluation.protocols.base import Protocol, ScoringSettings
from rgbtfuse.evaluation.protocols.multistart import MultiStart
from rgbtfuse.evaluation.protocols.onepass import OnePass
from rgbtfuse.evaluation.protocols.supervised import Supervised
from rgbtfuse.evaluation.sequences import AnnotatedSequence

PROTOCOLS: dict[str, type[Protocol]] = {
    Supervised.name: Supervised,
    MultiStart.name: MultiStart,
    OnePass.name: OnePass,
}


def create_protocol(settings: ScoringSettings, sequences: Sequence[AnnotatedSequence]) -> Protocol:
    """Return the protocol that `settings` name, for these sequences."""
    return PROTOCOLS[settings.protocol or Supervised.name](settings, sequences)
