"""The network's state, and the rule by which one batch changes it.

Oja (1982), "Simplified neuron model as a principal component analyzer"; Sanger (1989), "Optimal
unsupervised learning in a single-layer linear feedforward neural network"; Polyak and Juditsky
(1992), "Acceleration of stochastic approximation by averaging".
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from eigenlens.arrays import EPS, Array, column_squares
from eigenlens.data.moments import Moments
from eigenlens.data.operators import Covariance
from eigenlens.data.standardize import Standardized
from eigenlens.errors import InputError
from eigenlens.linalg.orthogonal import gaussian, orthonormalize
from eigenlens.linalg.skinny import combine, overlaps
from eigenlens.model.linear import LinearModel
from eigenlens.model.record import Record

_MEMORY = 0.5
# Averages weigh a row by its place in the stream to one less than this power.
_RECENCY = 3
_LEAST_BATCH = 16
# A step of this weight in the averages changes the nodes so much that they are measured after it.
_YOUNG = 0.5
# The learning curve gains a point whenever the rows presented have grown by this share.
_CURVE_SPACING = 1 / 64
# Under Sanger's rule a weight vector's length settles at 1. Past this, it is running away.
_LONGEST_WEIGHTS = 10.0
_SETTLED_ROWS = 200
_COUNTS = ("presented", "age", "steps")


@dataclass(frozen=True, slots=True)
class Network:
    """O(dk) numbers. Weights are columns, and all variances are those of the scaled data."""

    weights: Array
    energies: Array
    """The mean squared outputs of `weights` over the last few steps, which set the rates."""
    averaged: Array
    """The running mean of the weights, orthonormal: the network's answer."""
    variances: Array
    """The running mean of its squared outputs."""
    total: float
    """The same mean of the rows' whole variance."""
    moments: Moments
    curve: Array
    """Rows presented, beside the share of variance that was then captured."""
    n_rows: int = 0
    presented: int = 0
    """The rows that have been learned from, each as often as it came."""
    age: int = 0
    """The same, but once each for the rows of a finished fit: their weight against new rows."""
    steps: int = 0

    @classmethod
    def untrained(cls, moments: Moments, count: int, rng: np.random.Generator) -> Network:
        weights = orthonormalize(gaussian(rng, len(moments.origin), count))
        return cls(
            weights, np.zeros(count), weights, np.zeros(count), 0.0, moments, np.empty((0, 2))
        )


@dataclass(kw_only=True)
class HebbianModel(LinearModel):
    """The network's answer, with the network that training goes on from."""

    network: Network

    @property
    def can_resume(self) -> bool:
        return True

    @property
    def learning_curve(self) -> Array:
        return self.network.curve

    def write(self, record: Record) -> None:
        super().write(record)
        state = record.section("state")
        state.put_moments(self.network.moments)
        names = "weights", "energies", "averaged", "variances", "total", "curve", *_COUNTS
        state.put(**{name: getattr(self.network, name) for name in names})

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        state, (count, width) = record.section("state"), record.shape
        network = Network(
            state.array("weights", width, count),
            state.array("energies", count),
            state.array("averaged", width, count),
            state.array("variances", count),
            state.number("total"),
            state.moments(width),
            state.array("curve", None, 2),
            record.integer("n_samples"),
            *map(state.integer, _COUNTS),
        )
        return super().read(record, network=network, **fields)


def remembered(count: float, forgetting: float) -> float:
    """The total weight of `count` rows, each of which weighs `forgetting` times the next."""
    if forgetting == 1:
        return count
    return -math.expm1(count * math.log(forgetting)) / (1 - forgetting)


@dataclass(frozen=True, slots=True)
class SangerRule:
    """Sanger's: `w_i += rate_i * mean(y_i * (x - sum(y_j w_j for j <= i)))`, with `y = W'x`."""

    rate: float | None = None
    """None for rates that follow each node's own output."""
    forgetting: float = 1.0
    height: int | None = None

    def memory(self, network: Network, total: float) -> float:
        """How many rows the weights should take to change.

        The last node needs about as many rows as there is variance left in units of its own, just
        to stand out of the noise. The geometric mean of that and the rows so far lets the weights
        forget their start, whatever the gaps, and leaves a noise that averaging removes.
        """
        energies, age = network.energies, remembered(network.age, self.forgetting)
        left = total - float(energies[:-1].sum())
        ratio = left / energies[-1] if energies[-1] > EPS * total else 1
        noise = len(energies) + min(max(ratio, 1), len(network.weights))
        return min(_MEMORY * math.sqrt(age * noise), age / 4)

    def batch_height(self, network: Network, total: float) -> int:
        if self.height is not None or self.rate is not None:
            return self.height or _LEAST_BATCH
        return max(_LEAST_BATCH, int(self.memory(network, total)))

    def updated(
        self, network: Network, batch: Standardized, spread: float, whole: bool = False
    ) -> Network:
        """After one step on a batch, which is centred and scaled as all rows so far are.

        `spread` is the mean squared length of such rows. A batch that is the `whole` of the data
        has no noise to damp, and takes a full step.
        """
        size, count = batch.rows.profile.n_rows, len(network.energies)
        presented, age = network.presented + size, network.age + size
        total = batch.total / batch.moments.weight
        if not total:
            return network
        both, operator = np.hstack([network.weights, network.averaged]), Covariance.of(batch)

        def correlated(weights: Array) -> Array:
            """`mean(x y')`, the Hebbian term."""
            return operator.axes(operator @ weights[batch.live]) * (batch.total / size)

        images = correlated(both)
        outputs = overlaps(network.weights, images[:, :count])
        step = 1.0 if whole else size / (size + self.memory(network, total))
        energies = network.energies + step * (outputs.diagonal() - network.energies)
        change = images[:, :count] - combine(network.weights, np.triu(outputs))
        if self.rate is None:
            change *= step / np.maximum(energies, EPS * total)
            weights = orthonormalize(network.weights + change)
        else:
            weights = network.weights + self.rate * change
            self._check(weights, network, total)

        recent = remembered(size, self.forgetting) / remembered(age, self.forgetting)
        share = 1.0 if whole else max(recent, 1 - (1 - size / age) ** _RECENCY)
        agree = np.einsum("ij,ij->j", network.averaged, weights) >= 0
        averaged = (1 - share) * network.averaged + weights * np.where(agree, share, -share)
        averaged = orthonormalize(averaged)
        squares = unseen = np.einsum("ij,ij->j", network.averaged, images[:, count:])
        if share >= _YOUNG:
            squares = np.einsum("ij,ij->j", averaged, correlated(averaged))
        variances = network.variances + share * (squares.clip(0) - network.variances)
        curve, recent_total = network.curve, network.total + share * (spread - network.total)
        if not len(curve) or presented >= curve[-1, 0] * (1 + _CURVE_SPACING):
            captured = variances.sum() / (recent_total or 1)
            if share >= _YOUNG / 2 and not whole:  # The variances still flatter the first few rows.
                captured = unseen.sum() / total
            curve = np.vstack([curve, [presented, min(max(captured, 0), 1)]])
        return replace(
            network,
            weights=weights,
            energies=energies,
            averaged=averaged,
            total=recent_total,
            variances=variances,
            presented=presented,
            age=age,
            steps=network.steps + 1,
            curve=curve,
        )

    def _check(self, weights: Array, network: Network, total: float) -> None:
        """Above one over the first eigenvalue, weights that do not explode swing for ever."""
        assert self.rate is not None
        swings = network.presented > _SETTLED_ROWS and self.rate * network.variances[0] > 1
        if swings or not column_squares(weights).max() < _LONGEST_WEIGHTS**2:
            raise InputError(
                f"The weights diverged at learning_rate={self.rate:g}. On data with a total "
                f"variance of {total:.3g}, try {0.1 / total:.1g} or less, or leave it at 'auto', "
                "which follows the data's scale."
            )
