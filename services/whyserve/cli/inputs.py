"""The INPUT arguments."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from whyserve.core.card import ModelCard

inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
INPUTS_HELP = """INPUT is, for a table, a CSV, JSON or Parquet file, '-' for standard input, or JSON itself. For images
it is picture files or folders. For text it is the texts themselves, or files with one a line or a column `text`."""


def read_rows(argument: str) -> Any:
    """A file's name as it is, or rows typed as JSON."""
    if not argument.lstrip().startswith(("{", "[")) or not argument.rstrip().endswith(("}", "]")):
        return argument
    try:
        return json.loads(argument)
    except json.JSONDecodeError as error:
        raise click.BadParameter(f"it is not valid JSON: {error}", param_hint="INPUT") from None


def read_inputs(card: ModelCard, arguments: Sequence[str]) -> tuple[Any, list[str]]:
    """The inputs, and the names of those that are files of their own."""
    from whyserve.core.media import TEXT_SUFFIXES, list_pictures, read_texts

    if card.image:
        files = list_pictures(list(arguments))
        return files, list(map(str, files))
    if card.text or card.modality == "facts":
        texts = []
        for argument in arguments:
            named = argument.lower().endswith((*TEXT_SUFFIXES, ".pl")) and len(argument.split()) == 1
            is_file = named or argument == "-" or os.path.isfile(argument)  # noqa: PTH113 (a text may be too long)
            texts += read_texts(Path(argument))[0] if is_file else [argument]
        return texts, []
    if len(arguments) > 1:
        raise click.UsageError(f"{card.ref} takes a table, so give one INPUT")
    return read_rows(arguments[0]), []
