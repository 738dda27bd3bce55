"""The -k option."""

from typing import Annotated

from cyclopts import Parameter

from eigenlens.data.profile import Profile
from eigenlens.errors import InputError
from eigenlens.methods.settings import RULES, Keep

Components = Annotated[str | None, Parameter(name=["--components", "-k"])]
Count = int | float | str | None
DEFAULT_COUNT = "auto"
# Under a rule, since it takes two components to draw a picture.
LEAST_KEPT = 2
ONE_ROW = "It has only one row of data, and a variance takes at least two."


def count_of(text: str) -> Count:
    """What -k stands for, as `n_components`."""
    word = text.strip().lower()
    if word in ("all", *RULES):
        return None if word == "all" else word
    if word.isdecimal() and int(word) > 0:
        return int(word)
    try:
        share = float(word.removesuffix("%").replace(",", ".")) / (100 if "%" in word else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise InputError(
            "-k must be a count such as 3, a share of variance such as 0.95, auto, elbow, mle or "
            f'all, not "{text}".'
        )
    return share


def step_of(count: Count) -> str:
    """What the progress line says."""
    if isinstance(count, float):
        return (
            f"Fitting {100 * count:g}% of the variance (a count such as -k 20 may be much faster)"
        )
    return "Fitting"


def keep_of(count: Count, profile: Profile) -> Keep:
    rows, columns = profile.n_rows, profile.n_columns
    if rows < 2:
        raise InputError(ONE_ROW)
    if isinstance(count, int) and count > min(rows, columns):
        raise InputError(
            f"-k {count} is more than {rows:,} rows of {columns:,} variables can give. "
            f"Ask for at most {min(rows, columns):,}."
        )
    return Keep.of(count, profile, LEAST_KEPT)
