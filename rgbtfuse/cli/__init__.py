"""Arguments to calls; progress and tables."""

from rgbtfuse.cli.app import main

__all__ = ["main"]
