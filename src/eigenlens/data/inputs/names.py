"""Matching column names as people retype them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from eigenlens.errors import InputError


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
    if not len(wanted):
        return []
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


def is_counting(labels: Sequence[Any]) -> bool:
    """Whether labels are only 0, 1, 2 and so on, which say nothing."""
    return list(labels) == list(range(len(labels)))


def by_numbers(data: Any, numbers: Sequence[Any] | None) -> Any:
    """A pandas frame with the columns that have these labels, in order. Other data is as it was."""
    if numbers is None or (labels := _pandas_labels(data)) is None:
        return data
    given, wanted = labels.tolist(), list(numbers)
    if given == wanted or not labels.is_unique:
        return data
    if not (missing := set(wanted) - set(given)):
        return data[wanted]
    if (
        is_counting(given)
        or is_counting(wanted)
        or isinstance(given[0], str) != isinstance(wanted[0], str)
    ):
        return data
    lacking = listed([str(number) for number in wanted if number in missing])
    raise InputError(
        f"X lacks the columns {lacking}, which were fitted. To go by position, pass its to_numpy()."
    )


def positions(names: Sequence[str], wanted: Sequence[str], asker: str) -> list[int]:
    """Where each wanted name stands. `asker` is what needs them, for the error."""
    found = find(names, wanted)
    if missing := [name for name, at in zip(wanted, found, strict=True) if at is None]:
        raise InputError(
            f"{asker} needs the column{'s' if len(missing) > 1 else ''} {listed(missing)}, "
            f"which the data lacks. It has {listed(names)}."
        )
    return [at for at in found if at is not None]


def variable_names(names: Sequence[str] | None, count: int) -> list[str]:
    return list(names) if names else [f"x{index}" for index in range(count)]


def score_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]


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


def score_columns(names: Sequence[str], own: list[str], stems: Iterable[str]) -> list[str] | None:
    """Those of `names` that are a model's scores, in order: its `own` names, or a stem's."""
    count = len(own)
    for wanted in (own, *([f"{stem}{i}" for i in range(count)] for stem in stems)):
        found = [at for at in find(names, wanted) if at is not None]
        if len(found) == count:
            return [names[at] for at in found]
    return None


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with "(2)", "(3)" and so on after repeats."""
    result = list(names)
    used, seen = set(result), Counter[str]()
    if len(used) == len(result):
        return tuple(result)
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


def counted(count: int, noun: str) -> str:
    """A number with its noun, in the singular or the plural."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def joined_words(words: Sequence[str]) -> str:
    """As in a sentence: "a, b and c"."""
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
