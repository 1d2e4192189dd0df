"""A logic program, learned or written, as a version. It is stored as the text that it is."""

from pathlib import Path
from typing import Any

from whyserve.core.logic import indicator
from whyserve.core.methods import METHODS
from whyserve.core.prolog_files import read_prolog
from whyserve.core.work import Work
from whyserve.models.manifest import BACKGROUND, PROGRAM, Manifest, NetworkFacts, Settings
from whyserve.models.program_model import LABELS, LogicProgram


def convert(model: Any, data: Any, settings: Settings) -> tuple[Manifest, dict[str, bytes]]:
    """`data` is its background, in place of any that it brings."""
    text = model.prolog if hasattr(model, "prolog") else read_prolog(Path(model), "model")
    background = getattr(model, "background", "") if data is None else read_prolog(data, "data")
    program = LogicProgram(text, background, Work())
    program.world({}, Work())
    manifest = Manifest(
        source=f"a logic program for {indicator(program.head)}",
        settings=settings,
        family="program",
        task="binary",
        labels=LABELS,
        label_type="bool",
        link="probability",
        reference_rows=0,
        network=NetworkFacts(
            obstacles=dict.fromkeys(METHODS, "it is a logic program, so ask `rules explain` for a proof")
        ),
    )
    return manifest, {PROGRAM: text.encode(), BACKGROUND: background.encode()}
