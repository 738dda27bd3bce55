"""Which columns of a table are analysed, which are carried along, and which are left out."""

import re
from collections.abc import Callable, Sequence
from enum import Enum

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import find, folded, positions
from eigenlens.errors import InputError
from eigenlens.readers.options import Request

_ID = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|rowid|__index_level_\d+__)|.*[a-z]I[dD]"
    r"|(?i:(subject|sample|patient)[ _]?(no|nr|number)\.?)"
)
_ROW_NAMES = re.compile(r"index|idx|rownames?|row\.names|unnamed: \d+(\.\d+)?|\.\.\.1")
# These also name measurements, so they are ids only when they count the rows.
_COUNTER = re.compile(r"#|(no|nr|num|number|row|obs|sample|subject|case)\.?")
_CALENDAR = ("year", "month", "day", "date")
_PLAIN_LABEL = re.compile("|".join([*_CALENDAR, _ROW_NAMES.pattern, _COUNTER.pattern]))


class Role(Enum):
    """What becomes of a column, in the words of the summary."""

    VARIABLE = "variable"
    ID = "id"
    DATE = "date"
    TEXT = "text"
    LABEL = "label"
    EMPTY = "empty"
    EXCLUDED = "excluded"
    OPAQUE = "neither numbers nor text"
    UNUSED = "not asked for"

    @property
    def carried(self) -> bool:
        return self in (Role.ID, Role.DATE, Role.TEXT, Role.LABEL)


def chosen_roles(names: Sequence[str], headed: bool, request: Request) -> dict[int, Role]:
    """The roles that the options and the model give, by column position."""
    options = request.options
    if options.triplets:
        found = [selected(names, [name], "--triplets") for name in options.triplets]
        if len({at for each in found for at in each}) != 3 or max(map(len, found)) > 1:
            raise InputError("--triplets takes three different columns: USER ITEM VALUE.")
        roles = dict.fromkeys(range(len(names)), Role.UNUSED)
        return roles | {found[0][0]: Role.ID, found[1][0]: Role.ID, found[2][0]: Role.VARIABLE}
    roles = dict.fromkeys(selected(names, options.columns, "--columns"), Role.VARIABLE)
    if not options.transpose:
        roles |= {at: Role.LABEL for at in find(names, request.labels) if at is not None}
        if headed and request.variables is not None:
            roles = {at: role for at, role in roles.items() if role is Role.LABEL}
            roles |= dict.fromkeys(positions(names, request.variables, "The model"), Role.VARIABLE)
    roles |= dict.fromkeys(selected(names, options.label, "--label"), Role.LABEL)
    return roles | dict.fromkeys(selected(names, options.exclude, "--exclude"), Role.EXCLUDED)


def may_be_label(header: Sequence[str] | None, width: int, request: Request) -> set[int]:
    """The columns that could be carried along though they hold numbers, and so must stay as
    they are written: 007 is not 7."""
    given = [*(header or ()), *[""] * width][:width]
    names = [name or f"column {index + 1}" for index, name in enumerate(given)]
    wanted = [*request.labels, *(part for text in request.options.label for part in _parts(text))]
    wanted += (request.options.triplets or ())[:2]
    kept = request.whole_table and (request.options.exclude or request.options.columns)
    if kept or any(":" in text for text in request.options.label):
        return set(range(width))
    found = {at for at in find(names, wanted) if at is not None}
    found |= {int(text) - 1 for text in wanted if text.isdecimal()}
    return found | {
        index
        for index, name in enumerate(given)
        if (index == 0 if header is None else _suggests_label(name))
    }


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(name) is not None or _ROW_NAMES.fullmatch(folded(name)) is not None


def numeric_role(name: str | None, first: bool, later: bool, numbers: Callable[[], Array]) -> Role:
    """The role of a column of numbers. `name` is None without a header, and may be blank.

    `later` rows of a table go on from where the first ones left off.
    """
    if not (first if name is None else _suggests_label(name)):
        return Role.VARIABLE
    if name == "" and first:
        return Role.ID
    values = numbers()
    values = values[np.isfinite(values)]
    if (values != values.round()).any():
        return Role.VARIABLE
    if name and folded(name) in _CALENDAR:
        return Role.DATE
    if name and _ID.fullmatch(name):
        return Role.ID
    if name and _ROW_NAMES.fullmatch(folded(name)):
        return Role.ID if len(np.unique(values)) == len(values) else Role.VARIABLE
    counts = (later or (len(values) > 3 and values[0] in (0, 1))) and (np.diff(values) == 1).all()
    return Role.ID if counts else Role.VARIABLE


def _suggests_label(name: str) -> bool:
    plain = folded(name)
    return not name or bool(_PLAIN_LABEL.fullmatch(plain) or _ID.fullmatch(name))


def _parts(text: str) -> list[str]:
    return [text, *(part.strip() for part in text.split(","))]


def selected(names: Sequence[str], texts: Sequence[str], flag: str) -> list[int]:
    """The positions that an option lists: by name, by number, or as FIRST:LAST."""

    def position(text: str) -> int:
        if find(names, [text]) == [None] and text.isdecimal() and 0 < int(text) <= len(names):
            return int(text) - 1
        return positions(names, [text], flag)[0]

    selected = list[int]()
    for text, whole in zip(texts, find(names, texts), strict=True):
        if whole is not None:
            selected.append(whole)
            continue
        parts = _parts(text)[1:]
        for part, at in zip(parts, find(names, parts), strict=True):
            if at is not None or ":" not in part:
                selected.append(position(part) if at is None else at)
                continue
            start, stop = map(position, part.split(":", 1))
            if start > stop:
                raise InputError(f"In {flag} {part}, the first column comes after the last.")
            selected += range(start, stop + 1)
    return selected
