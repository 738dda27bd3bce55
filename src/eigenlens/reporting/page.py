"""`report`."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, BinaryIO

import jinja2
from plotly.offline import get_plotlyjs

from eigenlens.charts.report_data import ReportData
from eigenlens.charts.row_labels import ShownRows, colourings_of
from eigenlens.data.inputs.containers import budget_of
from eigenlens.errors import InputError
from eigenlens.reporting import SUFFIXES
from eigenlens.reporting.findings import Findings
from eigenlens.reporting.payload import packed, payload
from eigenlens.runtime.atomic import check_writable, replacing

_SCRIPTS = ("base.js", "labels.js", "rows.js", "variables.js", "components.js", "slider.js")


@dataclass(frozen=True)
class Report:
    """What `report` gives. A notebook shows it inline, and ``print`` gives its findings.

    Attributes
    ----------
    html : str
        The whole page.
    findings : str
        Its opening, as plain text.
    """

    html: str = field(repr=False)
    findings: str

    def write(self, file: BinaryIO) -> None:
        file.write(self.html.encode(errors="replace"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to an .html file, whole or not at all."""
        with replacing(_checked(path)) as file:
            self.write(file)

    def __repr__(self) -> str:
        return self.findings

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<div><iframe title="eigenlens report" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:46rem;border:0" srcdoc="{html.escape(self.html)}">'
            "</iframe></div>"
        )


def _checked(path: str | os.PathLike[str]) -> Path:
    if (path := Path(path)).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: A report's name must end in .html.")
    check_writable(path)
    return path


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def page(
    report_data: ReportData,
    title: str | None,
    labels: tuple[Any, ...] = (),
    notes: tuple[str, ...] = (),
) -> Report:
    """`labels` are further columns to colour by, and `notes` further sentences about the data."""
    tags = ShownRows.of(report_data, *labels)
    colourings = colourings_of(report_data, tags)
    findings = Findings.of(report_data, tags, colourings, notes)
    data = payload(report_data, tags, colourings)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    text = environment.from_string(_asset("page.html")).render(
        title=title or findings.method,
        findings=findings,
        data=data,
        packed=packed(data),
        style=_asset("page.css"),
        plotly=get_plotlyjs(),
        script="\n".join(map(_asset, _SCRIPTS)),
    )
    return Report(text, str(findings))


def report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    title: str | None = None,
    labels: Any = None,
    variables: Any = None,
    shape: Any = None,
    sample_weight: Any = None,
) -> Report:
    """A page of findings and interactive charts, in one HTML file that needs no network.

    The page holds data: up to 10,000 rows' scores and labels, and some rows' values.

    Parameters
    ----------
    model : any fitted eigenlens model, or a `Monitor`
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        Usually the training data. Its other columns become colours, and names for the rows.
    path : str or path, optional
        An .html file to write.
    title : str, optional
    labels : array-like, series, mapping or dataframe, optional
        More columns to colour by, with a value for each row.
    variables : sequence of str, optional
        Names for the columns of X.
    shape : tuple of int, optional
        If the rows are pictures, their height and width, and any channels.
    sample_weight : array-like of shape (n_samples,), optional
        The weights that the model was fitted with.

    Returns
    -------
    Report

    Examples
    --------
    >>> import eigenlens as el
    >>> penguins = el.read("examples/penguins.csv")
    >>> model = el.ProbabilisticPCA(2, scale=True).fit(penguins)
    >>> found = el.report(model, penguins, getfixture("tmp_path") / "penguins.html")
    >>> found.findings.splitlines()[1]
    '2 components hold 88.2% of the variance.'
    """
    if path is not None:
        _checked(path)
    with budget_of(X):
        report_data = ReportData.of(model, X, sample_weight, shape, variables, wide=True)
        found = page(report_data, title, (labels, model._predictions(report_data.data)))
    if path is not None:
        found.save(path)
    return found
