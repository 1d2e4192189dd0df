"""Numbers as people and spreadsheets write them: 1.234,5 and $1,234.50 and (12)."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from whyserve.core.errors import InvalidArgument

_DECORATION = re.compile(r"[$€£¥₹]|^'|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_FORMS = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{mark}\d*)?([eE][+-]?\d+)?")
    for mark, group in ((".", ","), (",", "."))
}


def _bare(cell: str) -> str:
    """A cell without its currency sign and grouping spaces, and with a plain minus in front."""
    text = _DECORATION.sub("", cell.strip()).replace("\u2212", "-").strip()
    if len(text) > 2 and text[0] == "(" and text[-1] == ")":
        return "-" + text[1:-1].strip()
    return "-" + text[:-1] if len(text) > 1 and text[-1] == "-" else text


def _marks(text: str) -> str:
    """The decimal marks under which a text is a number."""
    if len(text) > 400 or not any(map(str.isdigit, text)):
        return ""
    return "".join(mark for mark, form in _FORMS.items() if form.fullmatch(text))


def looks_numeric(cell: str) -> bool:
    return bool(_marks(_bare(cell)))


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    return {marks for marks in map(_marks, map(_bare, cells)) if len(marks) == 1}


def read_numbers(
    columns: Mapping[str, Sequence[str]], delimiter: str, lines: Sequence[int], in_file: set[str] | None = None
) -> dict[str, np.ndarray | list[str]]:
    """The numeric columns of one file. A column with other cells stays text, with its numbers made plain.

    A cell such as 1.234 is read as its column's other cells demand, or else the file's.
    Where nothing decides, the file is refused. `in_file` are its marks, if these are only some of its cells.
    """
    result: dict[str, np.ndarray | list[str]] = {}
    for name, cells in columns.items():
        plain = _plain(cells)
        if plain is not None and (
            (delimiter == "," and in_file != {","}) or "." not in "".join(cells) or proven_marks(cells[:100]) == {"."}
        ):
            result[name] = plain
            continue
        distinct = dict.fromkeys(cells)
        marks = proven_marks(distinct)
        if not marks:
            in_file = (
                proven_marks({cell for other in columns.values() for cell in other}) if in_file is None else in_file
            )
            marks = in_file
        spelled = {}
        for cell in distinct:
            text = _bare(cell)
            fits = _marks(text)
            mark = fits if len(fits) < 2 else _choose(text, marks, delimiter)
            if mark is None:
                raise InvalidArgument(
                    "AMBIGUOUS_NUMBER",
                    f"line {lines[cells.index(cell)]}, column {name!r}: {cell.strip()!r} could have a decimal mark or "
                    "a thousands separator, and the file does not show which; save it with decimal points, commas "
                    "between the cells and no thousands separators",
                    "inputs",
                )
            spelled[cell] = text.replace("," if mark == "." else ".", "").replace(",", ".") if mark else cell
        texts = [spelled[cell] for cell in cells]
        plain = _plain(texts)
        result[name] = texts if plain is None else plain
    return result


def _choose(text: str, proven: set[str], delimiter: str) -> str | None:
    if "." not in text and "," not in text:
        return "."
    if len(proven) == 1:
        return next(iter(proven))
    return "." if not proven and "," not in text and delimiter == "," else None


def _plain(cells: Sequence[str]) -> np.ndarray | None:
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None
