"""Matching column names as people retype them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from eigenlens.errors import InputError

_SCORE_STEMS = (
    "pca",
    "incrementalpca",
    "kernelpca",
    "probabilisticpca",
    "hebbianpca",
    "truncatedsvd",
    "fastica",
    "IC",
)


def folded(name: str) -> str:
    """A name without its letter case, spacing, Unicode form or a spreadsheet's leading quote."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")


def _key(name: str) -> str | float:
    try:
        return float(name) if name[-1:].isdigit() else folded(name)  # 900 is 900.0.
    except ValueError:
        return folded(name)


def find(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands: as spelt, or else as the only name that folds alike."""
    exact = {name: index for index, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None not in found:
        return found
    taken = set(found)
    free = [(_key(name), index) for index, name in enumerate(names) if index not in taken]
    unmatched = Counter(_key(name) for name in wanted if name not in exact)
    counts = Counter(key for key, _ in free)
    loose = {key: index for key, index in free if counts[key] == unmatched[key] == 1}
    return [
        loose.get(_key(name)) if at is None else at for name, at in zip(wanted, found, strict=True)
    ]


def _pandas_labels(data: Any) -> Any:
    """The column index of a pandas or Dask frame, or None."""
    frame = type(data).__module__.startswith(("pandas", "dask")) and hasattr(type(data), "columns")
    return data.columns if frame else None


def column_numbers(data: Any) -> Sequence[float] | None:
    """The labels of a pandas frame whose columns are numbered, as by year or by wavelength."""
    if (labels := _pandas_labels(data)) is None:
        return None
    if type(labels).__name__ == "RangeIndex":
        return range(labels.start, labels.stop, labels.step)
    if labels.dtype == object and labels.nlevels == 1:
        labels = labels.infer_objects()
    usable = labels.dtype.kind in "iuf" and labels.is_unique and not labels.hasnans
    return tuple(labels.tolist()) if usable else None


def by_numbers(data: Any, numbers: Sequence[float] | None) -> Any:
    """A frame with the columns of these `column_numbers`, in order.

    Labels that are only 0, 1, 2 and so on say nothing, so against other labels they go by position.
    """
    if numbers is None or (labels := _pandas_labels(data)) is None:
        return data
    given, wanted = labels.tolist(), list(numbers)
    if given == wanted or not labels.is_unique:
        return data
    if not (missing := set(wanted) - set(given)):
        return data[wanted]
    by_position = any(each == list(range(len(each))) for each in (given, wanted))
    if by_position or column_numbers(data) is None:
        return data
    raise InputError(
        f"X lacks the columns {listed([str(number) for number in sorted(missing)])}, which were "
        "fitted. To match by position, pass its to_numpy()."
    )


def positions(names: Sequence[str], wanted: Sequence[str], asker: str) -> list[int]:
    """Where each wanted name stands. `asker` is what needs them, for the error."""
    found = find(names, wanted)
    if missing := [name for name, at in zip(wanted, found, strict=True) if at is None]:
        raise InputError(
            f"{asker} needs the column{'s' * (len(missing) > 1)} {listed(missing)}, "
            f"which the data lacks. It has {listed(names)}."
        )
    return [at for at in found if at is not None]


def variable_names(names: Sequence[str] | None, count: int) -> list[str]:
    return list(names) if names else [f"x{index}" for index in range(count)]


def score_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]


def source_names(count: int) -> list[str]:
    """Counted from 0, so that a source's name and its index agree."""
    return [f"IC{index}" for index in range(count)]


def chosen_scores(words: Iterable[str], names: Sequence[str], asker: str) -> list[int]:
    """The scores that are named in full, or by their number where that is also their index."""
    places = {folded(name): index for index, name in enumerate(names)}
    from_zero = bool(names) and names[0].endswith("0")
    places |= {str(index): index for index in range(len(names)) if from_zero}
    chosen = []
    for word in words:
        if folded(word) not in places:
            options = f"0 to {len(names) - 1}" if from_zero else f"names from {listed(names, 3)}"
            raise InputError(f"{asker} takes {options}, not {quoted(word)}.")
        chosen.append(places[folded(word)])
    return chosen


def score_columns(names: Sequence[str], count: int) -> list[str] | None:
    """Those of `names` that are the scores, in order, as the commands or an estimator name them."""
    prefixed = ([f"{stem}{i}" for i in range(count)] for stem in _SCORE_STEMS)
    for wanted in (score_names(count), *prefixed):
        found = [at for at in find(names, wanted) if at is not None]
        if len(found) == count:
            return [names[at] for at in found]
    return None


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with "(2)", "(3)" and so on after repeats."""
    result = list(names)
    used, seen = set(result), Counter[str]()
    for index, name in enumerate(result):
        seen[name] += 1
        if seen[name] > 1:
            while (renamed := f"{name} ({seen[name]})") in used:
                seen[name] += 1
            result[index] = renamed
    return tuple(result)


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names in quotes, for a message."""
    shown = ", ".join(map(quoted, names[:most]))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def printable(text: str) -> str:
    """Text from a file, with anything that a terminal would act on written as an escape."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str) -> str:
    """A name or a cell for a message, cut short if it is long."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'
