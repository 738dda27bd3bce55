"""`eigenlens fit --method hebbian`: its options, and the training that they ask for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from eigenlens import modelfile
from eigenlens.cli.arguments import given_for
from eigenlens.cli.counts import ONE_ROW
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.methods.model import Model

if TYPE_CHECKING:
    from eigenlens.methods.hebbian.network import Network

_NAMES = {"passes": "n_passes", "forgetting": "forgetting_factor"}


@dataclass(frozen=True, kw_only=True)
class HebbianOptions:
    """
    Parameters
    ----------
    passes
        How often the rows are presented. The default is 3, or more for short data.
    forgetting
        Below 1, such as 0.999, each row counts this much times the next, to follow a drift.
    learning_rate
        A fixed rate for Sanger's rule. By default the rate follows the data's scale.
    """

    passes: int | None = None
    forgetting: float | None = None
    learning_rate: float | None = None

    def parameters(self, method: str | None) -> dict[str, modelfile.Parameter]:
        """Those of `HebbianPCA` that the options stand for."""
        given = given_for("hebbian", method, self)
        for name, value in given.items():
            if not 0 < value < math.inf or (name == "forgetting" and value > 1):
                limit = " and at most 1" * (name == "forgetting")
                raise InputError(f"--{name.replace('_', '-')} must be above 0{limit}, not {value}.")
        return {_NAMES.get(name, name): value for name, value in given.items()}


Hebbians = Annotated[HebbianOptions, Parameter(name="*", group="Hebbian", show_default=False)]
NO_HEBBIAN = HebbianOptions()


def _positive(value: Any) -> Any:
    """None for anything else that a model file may hold, such as "auto"."""
    return value if isinstance(value, int | float) and 0 < value < math.inf else None


def trained(rows: Rows, parameters: dict[str, Any], network: Any) -> tuple[Model, Network]:
    """A new network, or one that goes on with one pass over the rows."""
    from eigenlens.methods.hebbian.network import Rule
    from eigenlens.methods.hebbian.training import Hebbian

    count = parameters.get("n_components")
    if not isinstance(count, int | None):
        raise InputError("A network needs a fixed number of nodes. Give -k a count, such as 10.")
    if network is None and rows.profile.n_rows < 2:
        raise InputError(ONE_ROW)
    names = "learning_rate", "forgetting_factor", "batch_size", "n_passes", "random_state"
    rate, forgetting, height, passes, seed = (_positive(parameters.get(name)) for name in names)
    rule = Rule(rate, min(forgetting or 1.0, 1.0), height and math.ceil(height))
    method = Hebbian(count, bool(parameters.get("scale")), rule, passes, int(seed or 0))
    return method.fit(rows) if network is None else method.extended(network, rows)
