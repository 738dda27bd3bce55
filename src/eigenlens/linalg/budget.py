"""How long an iterative solver may go on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from eigenlens.arrays import Array, DType
from eigenlens.linalg.operator import Wrapper

# Convergence speeds up as it goes, so an early forecast must be well over budget to count.
_TRIAL, _HOPELESS, _NEARLY = 0.25, 1.3, 0.6


@dataclass(slots=True)
class Budget:
    """What is `left` to spend, and the `price` of a product given its width and precision."""

    left: float = math.inf
    price: Callable[[int, DType], float] = lambda width, _: width
    whole: float = field(init=False)
    """What there was at first, which is the cost of the route to change to."""
    stretched: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        self.whole = self.left

    def review(self, needed: float) -> None:
        """Give up early, or go on a little longer, by what a run seems to need still."""
        if self.left < (1 - _TRIAL) * self.whole and needed > _HOPELESS * self.whole:
            self.left = 0
        elif self.spent and needed < _NEARLY * self.whole and not self.stretched:
            self.left, self.stretched = _NEARLY * self.whole, True

    @property
    def spent(self) -> bool:
        return self.left <= 0


@dataclass(frozen=True)
class BudgetedOperator(Wrapper):
    """An operator that charges each product to a budget."""

    budget: Budget

    def __matmul__(self, vectors: Array) -> Array:
        self.budget.left -= self.budget.price(vectors.shape[1], self.dtype)
        return self.operator @ vectors
