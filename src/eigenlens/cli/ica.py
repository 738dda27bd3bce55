"""`eigenlens fit --method ica`: its options, and the fit that they ask for."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from eigenlens import modelfile
from eigenlens.cli.arguments import given_for
from eigenlens.cli.counts import keep_of
from eigenlens.data.rows import Rows
from eigenlens.errors import AccuracyWarning, InputError

if TYPE_CHECKING:
    from eigenlens.methods.ica.model import Separation

# Every source is sought in up to this many channels. Wider data is seldom a recording.
_MOST_CHANNELS, _COUNT_IF_WIDER = 256, 20


@dataclass(frozen=True, kw_only=True)
class IcaOptions:
    """
    Parameters
    ----------
    algorithm
        The default, auto, takes the faster of parallel and picard at each step.
    contrast
        The measure of how far a source is from Gaussian. The default, auto, is logcosh, with
        skewness or kurtosis for sources that it cannot see.
    tol
        The limit on the contrast's gradient. The default is 0.0001.
    """

    algorithm: Literal["auto", "parallel", "deflation", "picard"] | None = None
    contrast: Literal["auto", "logcosh", "exp", "cube"] | None = None
    tol: float | None = None

    def parameters(self, method: str | None) -> dict[str, modelfile.Parameter]:
        """Those of `FastICA` that the options stand for."""
        given = given_for("ica", method, self)
        if not 0 <= (self.tol or 0) < math.inf:
            raise InputError(f"--tol must be a number that is not negative, not {self.tol}.")
        return {"fun" if name == "contrast" else name: value for name, value in given.items()}


Icas = Annotated[IcaOptions, Parameter(name="*", group="ICA", show_default=False)]
NO_ICA = IcaOptions()


def ica_model(rows: Rows, parameters: dict[str, Any], by_default: bool) -> Separation:
    from eigenlens.methods.ica.contrasts import NAMED
    from eigenlens.methods.ica.fit import TOLERANCE, IcaSettings, fit_ica

    count, profile = parameters["n_components"], rows.profile
    if by_default:
        count = (
            None if profile.n_columns <= _MOST_CHANNELS else min(_COUNT_IF_WIDER, profile.n_rows)
        )
    contrast = parameters.get("fun", "auto")
    settings = IcaSettings(
        keep_of(count, profile),
        parameters.get("algorithm", "auto"),
        NAMED[contrast],
        scale=parameters["scale"],
        tol=parameters.get("tol", TOLERANCE),
        adaptive=contrast == "auto",
    )
    model = fit_ica(rows, settings)
    if not model.certificate.converged:
        message = "The sources did not converge. Ask for fewer, or raise --tol."
        warnings.warn(message, AccuracyWarning, stacklevel=1)
    return model
