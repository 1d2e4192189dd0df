"""Explains one piece, wherever it runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from whyserve.batch.cutting import COHORT, FILE, ID, INPUT, PROBLEM, ROW, TEXT
from whyserve.batch.folder import Folder, Question, writing
from whyserve.batch.tallies import tally_of
from whyserve.core.card import ModelCard
from whyserve.core.decoding import RowErrors
from whyserve.core.errors import FailedPrecondition, InvalidArgument, WhyserveError
from whyserve.core.table_files import read_bytes
from whyserve.core.task import Slot
from whyserve.core.tensors import pack, unpack
from whyserve.core.work import Work
from whyserve.gateway.calls import ExplainCall
from whyserve.models.repository import Repository
from whyserve.serving.engine import engine_version
from whyserve.serving.worker import Worker
from whyserve.v1 import attribution_pb2, common_pb2

_NUMBERS = {"score": Slot.SCORE, "output": Slot.OUTPUT, "base_value": Slot.BASE, "fit": Slot.FIT, "gap": Slot.GAP}
_LABELS = {"str": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}


def _pack_table(columns: Mapping[str, pa.ChunkedArray], table: common_pb2.Table) -> None:
    numeric = []
    for name, cells in columns.items():
        cells = cells.cast(getattr(cells.type, "value_type", cells.type)).combine_chunks()
        if pa.types.is_integer(kind := cells.type) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            table.matrix_columns.append(name)
            numeric.append(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        else:
            coded = cells.cast(pa.string()).dictionary_encode()
            codes = coded.indices.fill_null(-1).to_numpy()
            table.columns.add(name=name, texts=coded.dictionary.to_pylist() or [""], codes=codes.tolist())
    if numeric:
        pack(np.transpose(numeric), table.matrix)


def _pack(piece: pa.Table, card: ModelCard, inputs: common_pb2.Inputs) -> RowErrors:
    """Gives the errors of rows that could not even be read."""
    columns = {name.removeprefix(INPUT): piece[name] for name in piece.column_names if name.startswith(INPUT)}
    problems = piece[PROBLEM].to_pylist() if PROBLEM in piece.column_names else ()
    errors: RowErrors = {at: InvalidArgument("MALFORMED_ROW", text) for at, text in enumerate(problems) if text}
    if card.text:
        inputs.texts.texts.extend(columns[TEXT].cast(pa.string()).fill_null("").to_pylist())
    elif card.image:
        for at, file in enumerate(columns[FILE].to_pylist()):
            try:
                inputs.images.files.append(read_bytes(os.fsdecode(file)))
            except WhyserveError as error:
                errors[at] = error
                inputs.images.files.append(b"")
    else:
        _pack_table(columns, inputs.table)
    return errors


def _lists(rows: np.ndarray, lengths: np.ndarray) -> pa.Array:
    kept = np.arange(rows.shape[1]) < lengths[:, None]
    return pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), rows[kept])


def _values(call: ExplainCall, records: np.ndarray) -> dict[str, Any]:
    card = call.card
    if card.modality == "table":
        values, errors = call.planes_of(records)[:, :2].transpose(1, 2, 0)
        names = [feature.name for feature in card.features]
        own = {f"attribution.{name}": one for name, one in zip(names, values, strict=True)}
        return own | {f"std_error.{name}": one for name, one in zip(names, errors, strict=True)}
    response = call.respond(records, [False] * len(records), "")
    lengths = np.array([len(words.texts) for words in response.words] or [card.row_width] * len(call.inputs))
    columns = {}
    for name in ("values", "std_errors"):
        if response.HasField(name):
            rows = unpack(getattr(response, name)).reshape(len(lengths), -1)
            columns[name] = _lists(rows, lengths.clip(max=rows.shape[1]))
    if card.text:
        return {"words": pa.array([words.texts[:] for words in response.words], pa.list_(pa.string())), **columns}
    return columns | {"frame": [[one.left, one.top, one.right, one.bottom] for one in response.frames]}


class Explainer:
    def __init__(self, repo: str, root: str) -> None:
        self._repository, self._folder = Repository(repo), Folder(Path(root))
        self._worker = Worker(self._repository)
        if not (plan := self._folder.plan()):
            raise FailedPrecondition(
                "FOLDER_NOT_SHARED", f"a worker does not see {root}; use a folder that all nodes share"
            )
        self._question: Question = plan.question
        if self._question.engine != engine_version():
            raise FailedPrecondition("OTHER_ENGINE", "a worker has another release of whyserve or of its libraries")

    def _answers(self, call: ExplainCall, records: np.ndarray, settled: np.ndarray) -> dict[str, Any]:
        card = call.card
        labels = pa.array(list(card.classes.values()), _LABELS[card.label_type])
        predicted, targets = (
            labels.take(np.nan_to_num(settled[:, at]).astype(int)) for at in (Slot.PREDICTED, Slot.TARGET)
        )
        numbers = {name: settled[:, slot].astype(float) for name, slot in _NUMBERS.items()}
        prediction = numbers["score"] if card.task == "regression" else predicted
        return {
            "prediction": prediction,
            "target": targets,
            **numbers,
            **_values(call, settled if card.modality == "table" else records),
        }

    def explain(self, number: int, work: Work) -> None:
        """It is safe to repeat, also side by side."""
        folder, question = self._folder, self._question
        try:
            piece = pa.ipc.open_file(folder.of(number, "inputs").read_bytes()).read_all()
        except FileNotFoundError:
            if folder.part(number).exists():
                return
            raise
        request = attribution_pb2.ExplainRequest.FromString(bytes.fromhex(question.request))
        card = self._repository.open(question.model).card
        if card.digest != question.digest:
            raise FailedPrecondition(
                "OTHER_MODEL", f"{question.model} is another model on a worker; share the repository"
            )
        unread = _pack(piece, card, request.inputs)
        call = ExplainCall(self._repository, request, work)
        records = self._worker.compute(call.task, call.rows, work) if len(call.rows) else call.no_records
        settled, failed = call.settled(records)
        errors = dict(sorted((failed | unread).items()))
        good = np.ones(len(piece), bool)
        good[list(errors)] = False
        keys = {question.id_column or FILE: piece[ID]} if ID in piece.column_names else {}
        keys[ROW] = piece[ROW]
        answers = pa.table(keys | self._answers(call, records, settled))
        answers = answers.filter(good) if errors else answers
        reasons = {
            "reason": pa.array([error.reason for error in errors.values()], pa.string()),
            "message": pa.array([error.message for error in errors.values()], pa.string()),
        }
        cohorts = {name: piece[COHORT + name].filter(good) for name in question.cohorts}
        with writing(folder.of(number, "rejected")) as stream:
            pyarrow.parquet.write_table(
                pa.table({name: cells.filter(~good) for name, cells in keys.items()} | reasons), stream
            )
        with writing(folder.of(number, "tally")) as stream:
            tally_of(card, answers, call.inputs[good] if card.modality == "table" else None, cohorts).save(stream)
        with writing(folder.part(number)) as stream:
            _write(answers, stream)
        folder.of(number, "inputs").unlink(missing_ok=True)


def _write(answers: pa.Table, stream: Any) -> None:
    """Attributions neither repeat nor shrink, so no time is spent on trying."""
    dense = {name for name in answers.column_names if name.startswith("attribution.") or name in ("score", "output")}
    coded = [name for name in answers.column_names[2:] if name not in dense]
    compression = {name: "none" if name in dense else "snappy" for name in answers.column_names}
    pyarrow.parquet.write_table(
        answers, stream, use_dictionary=coded, compression=compression, write_statistics=answers.column_names[:2]
    )
