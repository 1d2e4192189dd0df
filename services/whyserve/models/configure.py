"""A version's settings, from a file or from arguments."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.columns import Column
from whyserve.core.errors import InvalidArgument, cannot_read
from whyserve.models.examples import Examples
from whyserve.models.manifest import Settings
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.repository import Repository

Location = str | os.PathLike[str]


class _AsTyped(yaml.SafeLoader):
    """Leaves each value as it was typed; plain YAML would turn the label `no` into False and the code 010 into 8."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [resolver for resolver in resolvers if resolver[0].endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def gather_settings(settings: Location | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A file may be a whole `model.yaml`, or hold only what stands under its `settings`."""
    if settings is None or isinstance(settings, Mapping):
        return {**(settings or {}), **overrides}
    try:
        fields = yaml.load(Path(settings).read_bytes(), _AsTyped)
    except OSError as error:
        raise cannot_read(settings, error) from None
    except yaml.YAMLError as error:
        raise InvalidArgument("UNREADABLE_FILE", f"{settings} is not valid YAML: {error}", "settings") from None
    fields = fields.get("settings", fields) if isinstance(fields, dict) else None
    if not isinstance(fields, dict):
        raise InvalidArgument("UNREADABLE_FILE", f"{settings} must hold lines such as `threshold: 0.4`", "settings")
    if isinstance(background := fields.get("background"), str) and not _is_setting(background):
        fields["background"] = Path(settings).parent / background
    return {**fields, **overrides}


def _is_setting(background: object) -> bool:
    """Whether `background` is a count or "given", and not the rows or their file."""
    return isinstance(background, int) or (
        isinstance(background, str) and (background == "given" or background.isdecimal())
    )


def split_background(fields: Mapping[str, Any]) -> tuple[Settings, Any]:
    """The checked settings and, if they hold the background rows themselves, those rows."""
    background = fields.get("background", limits.BACKGROUND_ROWS)
    if _is_setting(background):
        return Settings.parse(fields), None
    return Settings.parse({**fields, "background": "given"}), background


def pick_background(settings: Settings, given: Any, columns: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    if settings.background != "given":
        return rows[sample_rows(len(rows), int(settings.background))]
    if given is None:
        problem = "settings: background 'given' keeps a version's rows; give a count, a file or the rows"
        raise InvalidArgument("INVALID_SETTING", problem, "settings.background")
    names = [column.name for column in columns]
    examples = Examples(given, names, "background")
    limits.require_at_most(len(examples), limits.BACKGROUND_ROWS, "rows", "give fewer", "background")
    examples.choose(names, None)
    return examples.rows(columns)


def configure_model(
    repo: Location, model: str, settings: Location | Mapping[str, Any] | None = None, **overrides: Any
) -> ModelCard:
    """Adds a version with `model`'s weights and changed settings. Settings left out stay as they are."""
    repository = Repository(repo)
    version = repository.open(model)
    manifest = version.manifest
    changed, given = split_background(manifest.settings.model_dump() | gather_settings(settings, overrides))
    files, update = {file: version.read(file) for file in manifest.files}, dict[str, Any](settings=changed)
    if manifest.columns:
        reference = Reference.load(files[REFERENCE])
        background = reference.background
        if given is not None or changed.background != manifest.settings.background:
            background = pick_background(changed, given, manifest.columns, reference.rows)
        rows = reference.rows if len(reference.rows) else background
        files[REFERENCE] = Reference(rows, background, reference.truths).dump()
        update |= {"background_rows": len(background), "reference_rows": manifest.reference_rows or len(background)}
    return repository.store(version.card.name, manifest.model_copy(update=update), files)
