"""A method that is defined and registered here is served everywhere, with no edit to the source."""

import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from eigenlens.cli import main
from eigenlens.data.moments import moments_of
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.estimators.base import Estimator
from eigenlens.methods.registry import METHODS, Method, register
from eigenlens.model import Model, parameters
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.options import Flag, Options
from eigenlens.preprocessing import Preprocessing
from tests.oracle import normal

TABLE = pd.DataFrame(normal(200, [1, 5, 2, 9]) + 7, columns=list("abcd"))


@dataclass(frozen=True)
class WidestOptions(Options):
    """The toy keeps the columns that vary most, after skipping some."""

    skip: int = 0
    scale: bool = False

    flags: ClassVar = (Flag("skip-widest", "skip", int, "How many columns to pass over."),)

    def __post_init__(self):
        parameters.whole("skip", self.skip, 0)

    def default_count(self, profile):
        return 2


@dataclass(kw_only=True)
class WidestModel(Model):
    picks: np.ndarray

    noun: ClassVar = "pick"

    @property
    def shape(self):
        return self.picks.shape

    def projection(self, profile):
        return self.preprocessing.projection(profile, self.picks, self.score_spreads)

    def reconstruction(self, profile):
        return self.preprocessing.reconstruction(profile, self.picks)

    def patterns(self):
        return self.picks, "1 for the column that was picked"

    def notes(self):
        return ["Each score is one column."]

    def write(self, record):
        record.put(picks=self.picks)

    @classmethod
    def read(cls, record, **fields):
        return cls(picks=record.array("picks", *record.shape), **fields)


def fit_widest(rows, options):
    scaling = Scaling(scale=options.scale)
    data = Standardized.of(rows, moments_of(rows), scaling)
    variances = data.squares * data.factors**2 * data.total / data.divisor
    chosen = np.argsort(-variances)[options.skip :][: options.n_components]
    exact = np.zeros(len(chosen))
    return WidestModel(
        picks=np.eye(len(variances))[chosen],
        preprocessing=Preprocessing.of(data, scaling),
        variances=variances[chosen],
        discarded_variance=np.delete(variances, chosen).sum(),
        certificate=el.Certificate("sorting", ("it is a toy",), 1, exact, exact, 1e-6, True),
        fingerprint=Fingerprint.of(rows.profile.n_rows, data.moments),
        warnings=(UserWarning("The widest was skipped."),) if options.skip > 1 else (),
    )


class Widest(Estimator):
    _method = "widest"

    def __init__(self, n_components=None, skip=0, scale=False):
        self.n_components, self.skip, self.scale = n_components, skip, scale


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    register(Method("widest", "Widest columns", WidestOptions, fit_widest, WidestModel, Widest))
    yield
    del METHODS["widest"]


def test_the_commands_serve_it(toy, capsys):
    fit = "fit table.csv --method widest --no-scale --skip-widest 1"
    assert main(f"{fit} --model m.npz --report r.html".split()) == 0
    assert "Each score is one column." in capsys.readouterr().out
    with open("r.html", encoding="utf-8") as page:
        assert "Widest columns: 200 rows" in page.read()
    assert main(f"{fit} --json".split()) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["method"] == "widest"
    assert_allclose(record["explained_variance"], TABLE[["b", "c"]].var())
    assert main(["transform", "m.npz", "table.csv", "-o", "scores.npy"]) == 0
    assert_allclose(np.load("scores.npy"), (TABLE - TABLE.mean())[["b", "c"]])
    assert main(["reconstruct", "m.npz", "table.csv", "-o", "rebuilt.npy"]) == 0
    assert_allclose(np.load("rebuilt.npy"), TABLE.assign(a=TABLE.a.mean(), d=TABLE.d.mean()))
    assert repr(el.load("m.npz")) == "Widest(n_components=2, skip=1)"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method widest --skip-widest=-1", "--skip-widest must be a whole number of at least 0"),
        ("--skip-widest 1", "--skip-widest needs --method widest"),
        ("--method widest --monitor", "which --method widest does not give"),
    ],
)
def test_its_options_are_checked_once_for_both_interfaces(toy, capsys, words, message):
    assert main(["fit", "table.csv", *words.split()]) == 1
    assert message in capsys.readouterr().err
    with pytest.raises(el.InputError, match="'skip' parameter must be a whole number"):
        Widest(skip=-1).fit(TABLE)


def test_the_library_serves_it(toy):
    with pytest.warns(UserWarning, match="was skipped"):
        el.save(Widest(2, skip=2).fit(TABLE), "m.npz")
    model = el.load("m.npz")
    assert_allclose(model.transform(TABLE.iloc[:, ::-1]), (TABLE - TABLE.mean())[["c", "a"]])
    findings = el.report(model, TABLE).findings
    assert "2 picks hold" in findings
    assert "The widest was skipped." in findings
    assert el.plot.scree(model).get_xlabel() == "Pick"


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_an_estimators_parameters_are_its_methods_options(method):
    estimator, defaults = method.estimator_class(), method.options_class()
    assert estimator._method == method.name
    assert estimator.get_params() == {name: getattr(defaults, name) for name in defaults.names()}
    assert issubclass(method.model_class, Model)
