"""What `eval` and `report` print."""

import typer

from rgbtfuse.cli.output import note, print_json, print_table
from rgbtfuse.core.errors import InputError
from rgbtfuse.evaluation.results import Results


def print_results(results: Results, as_json: bool) -> None:
    """Print the scores. Where runs are incomplete, say why, and exit with 2 for bad input or else 1."""
    if as_json:
        print_json(results.as_json())
    for section in results.sections:
        if section.rows and not as_json:
            print_table(*section.ranking())
        note(section.protocol.definition)
    if results.resumed:
        note(f"Resumed: {results.resumed} sequence run(s) were already stored.")
    for text in results.notes:
        note(text)
    for error in results.errors:
        note(f"Error: {error}")
    if results.errors:
        raise typer.Exit(2 if any(isinstance(error, InputError) for error in results.errors) else 1)
