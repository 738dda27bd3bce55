"""The probabilistic fit, as `fit` and `impute` ask for it."""

from eigenlens.cli.counts import Count, keep_of
from eigenlens.data.names import listed
from eigenlens.data.rows import Rows
from eigenlens.data.source import Source
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.methods.model import Model
from eigenlens.methods.ppca.fit import Manner, fit_ppca
from eigenlens.methods.settings import Settings
from eigenlens.readers.options import Options, Request


def gaps_request(reading: Options, unstored: str | None, whole_table: bool = False) -> Request:
    """A list of ratings says nothing of the cells that it lacks, unless `unstored` does."""
    missing = unstored == "missing" or (unstored is None and reading.triplets is not None)
    return Request(reading, for_gaps=True, unstored_missing=missing, whole_table=whole_table)


def gaps_model(source: Source, rows: Rows, count: Count, scale: bool, manner: Manner) -> Model:
    if source.table is not None and (empty := source.table.empty):
        subject = (
            f"Column {listed(empty)} has" if len(empty) == 1 else f"Columns {listed(empty)} have"
        )
        raise InputError(f"{subject} no values, from which no gap can be filled. Use --exclude.")
    keep, settings = keep_of(count, rows.profile), Settings(Scaling(scale=scale))
    return fit_ppca(rows, keep, settings, manner).describing(source)
