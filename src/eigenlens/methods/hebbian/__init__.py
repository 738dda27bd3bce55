"""Approximate PCA by a Hebbian network: its options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from eigenlens.data.profile import Profile
from eigenlens.errors import InputError
from eigenlens.model import parameters
from eigenlens.model.options import Count, Flag, Options, check_count
from eigenlens.runtime import memory

_DEFAULT_COUNT = 10


@dataclass(frozen=True)
class HebbianOptions(Options):
    n_components: int | None = None
    learning_rate: float | str = "auto"
    forgetting_factor: float = 1.0
    n_passes: int | None = None
    batch_size: int | None = None
    whiten: bool = False
    scale: bool = False
    random_state: Any = None

    help: ClassVar = "trains a network that approximates pca in little memory"
    flags: ClassVar = (
        Flag(
            "passes",
            "n_passes",
            int,
            "How often the rows are presented. The default is 3, or more for short data.",
            resumable=False,
        ),
        Flag(
            "forgetting",
            "forgetting_factor",
            float,
            "Below 1, such as 0.999, each row counts this much times the next, to follow a drift.",
        ),
        Flag(
            "learning-rate",
            "learning_rate",
            float,
            "A fixed rate for Sanger's rule. By default the rate follows the data's scale.",
        ),
    )

    def __post_init__(self) -> None:
        parameters.flags(self, "whiten", "scale")
        for name in ("n_components", "n_passes", "batch_size"):
            if (value := getattr(self, name)) is not None:
                parameters.whole(name, value, 1, "None or ")
        if not (isinstance(self.learning_rate, str) and self.learning_rate == "auto"):
            parameters.positive("learning_rate", self.learning_rate)
        parameters.positive("forgetting_factor", self.forgetting_factor, most=1)

    def default_count(self, profile: Profile) -> Count:
        return min(_DEFAULT_COUNT, profile.n_columns)

    def command_count(self, count: Count, profile: Profile) -> Count:
        if not isinstance(count, int | None):
            raise InputError(
                "A network needs a fixed number of nodes. Give -k a count, such as 10."
            )
        return count or profile.n_columns

    def nodes(self, width: int) -> int:
        """How many the network has on so many inputs."""
        count = int(self.n_components or min(_DEFAULT_COUNT, width))
        check_count(count, width)
        job = f"A network of {count:,} nodes on {width:,} inputs"
        memory.require(128 * count * width, job, "Ask for fewer components.")
        return count
