"""Training the network on a stream or on whole data, and reading a model from it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from eigenlens.arrays import Array, column_squares, result_dtype
from eigenlens.data.blocks import Block
from eigenlens.data.moments import Moments, moments_of
from eigenlens.data.operators import Covariance
from eigenlens.data.rows import Rows
from eigenlens.data.rows.batches import batches, in_hand
from eigenlens.data.standardize import SMALLEST_SQUARES, Scaling, Standardized
from eigenlens.errors import AccuracyWarning, InputError
from eigenlens.linalg import lapack
from eigenlens.linalg.certificate import EIGH_ROUNDING, Certificate, Tolerance
from eigenlens.linalg.orthogonal import fix_signs, orthonormalize
from eigenlens.methods.hebbian import HebbianOptions
from eigenlens.methods.hebbian.network import HebbianModel, Network, SangerRule
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime.blas import serial_blas

# Unless told otherwise, `fit` makes this many passes, and more until it has taken so many steps.
_PASSES, _STEPS = 3, 150
# It then goes on while a residual is above the first of these, and warns above the second.
_ROUGH, _POOR, _MOST_FURTHER = 0.03, 0.2, 40
_NULL_ENERGY = 1e-13


def _aged(forgetting: float, count: int, block: Block) -> Block:
    """The block with the weights that its rows have when `count` rows have been seen."""
    ages = count - 1 - np.arange(block.span.start, block.span.stop, dtype=float)
    return replace(block, weights=forgetting**ages)


def _joined(moments: Moments, before: Moments | None, factor: float) -> Moments:
    """With the earlier rows' weights times `factor`. What has all but faded away becomes 0."""
    if before is not None:
        weight, squares, summed = before.weight, before.squares, before.summed
        moments += replace(
            before, weight=weight * factor, squares=squares * factor, summed=summed * factor
        )
    if factor == 1:
        return moments
    return replace(
        moments, squares=np.where(moments.squares < SMALLEST_SQUARES, 0, moments.squares)
    )


def _spread(own: Moments, data: Standardized) -> float:
    """The mean squared length of some rows, when centred and scaled as all are."""
    squares = own.squares / own.weight + data.moments.step_to(own) ** 2
    return float((squares * data.factors) @ data.factors * data.total)


def fit_hebbian(rows: Rows, options: HebbianOptions) -> HebbianModel:
    return _Trainer(options).fit(rows)


def resume_hebbian(
    earlier: HebbianModel | None, rows: Rows, options: HebbianOptions
) -> HebbianModel:
    """One pass over more rows, or over the first of a stream. Refused rows change nothing."""
    if earlier is not None and earlier.preprocessing.scales != options.scale:
        raise InputError(
            "A network goes on in the units that it began in. Leave the scaling alone."
        )
    return _Trainer(options).extended(None if earlier is None else earlier.network, rows)


class _Trainer:
    def __init__(self, options: HebbianOptions) -> None:
        self.options, self.scaling = options, Scaling(scale=bool(options.scale), ddof=0)
        rate = None if isinstance(options.learning_rate, str) else float(options.learning_rate)
        self.rule = SangerRule(rate, float(options.forgetting_factor), options.batch_size)

    def _weighed(self, rows: Rows) -> Rows:
        forgetting = self.rule.forgetting
        return (
            rows if forgetting == 1 else rows.map(partial(_aged, forgetting, rows.profile.n_rows))
        )

    def _pass(self, network: Network, data: Standardized, spread: float, alone: bool) -> Network:
        """Shuffled, about the mean of all rows so far. The rows may be all that there are."""
        rule, rows, total = self.rule, data.rows, data.total / data.moments.weight
        rng = np.random.default_rng([self.options.seed, network.steps])
        for batch in batches(rows, lambda: rule.batch_height(network, total), rng):  # noqa: B023
            whole = alone and rule.rate is None and batch.profile.n_rows == rows.profile.n_rows
            network = rule.updated(network, replace(data, rows=batch), spread, whole)
        return network

    def _follow(self, network: Network, rows: Rows, before: Moments | None) -> Network:
        """In order, about a mean that forgets as the weights do."""
        rule, total = self.rule, float(network.energies.sum())
        for batch in batches(rows, lambda: rule.batch_height(network, total), None):  # noqa: B023
            own = moments_of(self._weighed(batch))
            before = moments = _joined(own, before, rule.forgetting**batch.profile.n_rows)
            data = Standardized.of(batch, moments, self.scaling)
            network = rule.updated(network, data, _spread(own, data))
            total = data.total / moments.weight
        return network

    def _learned(
        self, network: Network | None, rows: Rows, passes: int | None, alone: bool
    ) -> tuple[Network, Standardized, int]:
        """The network after some passes, the scaling that it ended with, and the passes made."""
        count, before = (
            self.options.nodes(rows.profile.n_columns),
            network.moments if network else None,
        )
        if network is not None and count != len(network.energies):
            raise InputError(
                f"This network has {len(network.energies)} nodes, so it cannot go on with "
                f"{count}. Keep the number of components, or fit a new model."
            )
        own, ordered = moments_of(self._weighed(rows)), self.rule.forgetting < 1
        moments = _joined(own, before, self.rule.forgetting**rows.profile.n_rows)
        data = Standardized.of(rows, moments, self.scaling)
        network = network or Network.untrained(
            moments, count, np.random.default_rng(self.options.seed)
        )
        made, least_steps = 0, 0 if passes or ordered or not data.total else _STEPS
        while made < (passes or (1 if ordered else _PASSES)) or network.steps < least_steps:
            made += 1
            if ordered:
                network = self._follow(network, rows, before)
            else:
                network = self._pass(network, data, _spread(own, data), alone)
        seen = network.n_rows + rows.profile.n_rows
        return replace(network, moments=moments, n_rows=seen), data, made

    def extended(self, network: Network | None, rows: Rows) -> HebbianModel:
        with serial_blas(), np.errstate(all="ignore"):
            network, data, _ = self._learned(network, in_hand(rows), 1, alone=False)
        # A null node's running mean remembers its start for long, but its recent output does not.
        rounding = np.maximum(data.rounding_along(network.averaged), _NULL_ENERGY)
        variances = network.variances * (network.energies > rounding * network.energies.sum())
        order = np.argsort(-variances, kind="stable")
        unknown = np.full(len(order), np.nan)
        reason = "the eigenvalues are running means, and only fit measures residuals"
        certificate = Certificate(
            "hebbian", (reason,), 1, unknown, unknown, 0.0, False, approximate=True
        )
        axes = _within_live(network.averaged[:, order], data)
        return _model(network, data, axes, variances[order], certificate)

    def fit(self, rows: Rows) -> HebbianModel:
        """Several passes, and one more that measures each node's output and residual."""
        if rows.profile.n_rows < 2:
            raise InputError("The data has 1 sample, and a variance takes at least two.")
        with serial_blas(), np.errstate(all="ignore"):
            rows = in_hand(rows)
            network, data, made = self._learned(None, rows, self.options.n_passes, alone=True)
            data = replace(data, rows=self._weighed(rows))
            axes, images, shares, residuals = _measured(_within_live(network.averaged, data), data)
            # Rare heavy rows count for too little in small batches. Steps on all rows mend that.
            free, further = self.options.n_passes is None and self.rule.rate is None, 0
            while free and residuals.max() > _ROUGH and further < _MOST_FURTHER:
                stepped = orthonormalize(np.where(shares > 0, images, axes))
                (axes, images, shares, residuals), further = _measured(stepped, data), further + 1
        variances = shares * (data.total / data.moments.weight)
        network = replace(network, weights=axes, energies=variances, age=network.n_rows)
        total = data.total / data.moments.weight
        network = replace(network, averaged=axes, variances=variances, total=total)
        reason = f"it was asked for by name, and learned in {made} pass{'es' if made > 1 else ''}"
        reason += f", and {further} more with all rows as one batch" if further else ""
        passes = made + further + 2
        certificate = Certificate(
            "hebbian", (reason,), passes, residuals, residuals, 0.0, False, approximate=True
        )
        model = _model(network, data, axes, variances, certificate)
        if residuals.max() > _POOR:
            message = f"The network is far from the axes ({certificate}). Give it more passes."
            model.warnings = (AccuracyWarning(message),)
        return model


def _within_live(axes: Array, data: Standardized) -> Array:
    """The axes without what is left of their start on the constant columns."""
    if len(data.live) == len(axes):
        return axes
    axes = axes.copy()
    axes[data.factors == 0, : len(data.live)] = 0
    return orthonormalize(axes)


def _measured(axes: Array, data: Standardized) -> tuple[Array, Array, Array, Array]:
    """The nodes turned until their outputs are uncorrelated; their Hebbian terms, their shares of
    the variance, and their residuals."""
    if not data.total:
        return axes, axes, np.zeros(axes.shape[1]), np.zeros(axes.shape[1])
    operator = Covariance.of(data)
    images = operator.axes(operator @ axes[data.live])
    shares, turn = lapack.eigh(axes.T @ images)
    axes, images, shares = axes @ turn[:, ::-1], images @ turn[:, ::-1], shares[::-1]
    rounding = EIGH_ROUNDING * len(shares) ** 0.5 * shares[0]
    residuals = np.sqrt(column_squares(images - axes * shares)) + rounding
    real = np.logical_and.accumulate(shares > np.maximum(rounding, data.rounding_along(axes)))
    return axes, images, np.where(real, shares, 0), residuals / np.where(real, shares, shares[0])


def _model(
    network: Network, data: Standardized, axes: Array, variances: Array, certificate: Certificate
) -> HebbianModel:
    axes = np.array(axes.T, order="C")
    fix_signs(axes, Tolerance.of(dtype := result_dtype(data.rows.profile.dtype)).residual)
    left = max(network.total - float(variances.sum()), 0) if len(axes) < len(data.live) else 0.0
    return HebbianModel(
        preprocessing=Preprocessing.of(data, Scaling(ddof=0)),
        axes=axes.astype(dtype, copy=False),
        variances=variances.copy(),
        discarded_variance=left,
        certificate=certificate,
        fingerprint=replace(Fingerprint.of(network.n_rows, data.moments), open_ended=True),
        network=network,
    )
