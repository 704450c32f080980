"""Rewrite the two small sequences in this folder: ``python sequences/generate.py``."""

from pathlib import Path

from rgbtfuse.workflows.synthetic.dataset import write_list, write_sequence

NAMES = ("darkness", "crossover")

if __name__ == "__main__":
    for name in NAMES:
        write_sequence(Path(__file__).parent, name, step=3, scale=0.5, quality=30)
    write_list(Path(__file__).parent, NAMES)
