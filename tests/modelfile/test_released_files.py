"""A file that a release wrote gives the scores, limits and continuations that it gave then."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from tests.modelfile.released import FITS, GAPPY, NEW, OLD, WEIGHTS, answers


@pytest.fixture(params=["format-1", "format-2"])
def folder(request):
    return Path(__file__).with_name(request.param)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("saved_again", [False, True])
def test_it_gives_the_same_answers(folder, name, saved_again, tmp_path):
    model = el.load(folder / f"{name}.npz")
    if saved_again:
        el.save(model, tmp_path / "again.npz")
        model = el.load(tmp_path / "again.npz")
    with np.load(folder / "answers.npz") as expected:
        for key, value in answers(name, model).items():
            assert_allclose(value, expected[key], rtol=1e-7, atol=1e-9, err_msg=key)


def test_it_knows_how_it_was_fitted(folder):
    limits = el.monitor(el.load(folder / "ddof.npz"), OLD)
    assert_allclose(limits.t2_limit, el.monitor(FITS["ddof"](), OLD).t2_limit)
    weighted = el.load(folder / "weights.npz")
    with pytest.raises(el.InputError, match="fitted with weights"):
        el.describe(weighted, OLD)
    assert el.stability(weighted, OLD, WEIGHTS, n_draws=10).groups
    with pytest.raises(el.InputError, match="Pass the training data"):
        el.monitor(el.load(folder / "ddof.npz"), np.vstack([NEW, NEW]))
    assert el.load(folder / "hebbian.npz").certificate_.status == "approximate"
    assert el.load(folder / "landmarks.npz").certificate_.status == "approximate"
    assert "; the recommended count is" in el.load(folder / "auto.npz").certificate_.reason
    assert el.describe(el.load(folder / "edited.npz"), OLD).scores.shape == (40, 2)
    found = el.describe(el.load(folder / "svd-weights.npz"), OLD, WEIGHTS).variance["variance"]
    squares = np.linalg.svd(OLD * np.sqrt(WEIGHTS)[:, None], compute_uv=False) ** 2
    assert_allclose(found, squares[:2] / WEIGHTS.sum())


@pytest.mark.parametrize("name", ["gaps", "landmarks", "svd", "ddof"])
def test_it_does_not_take_other_rows_for_its_own(folder, name):
    model, own = el.load(folder / f"{name}.npz"), GAPPY if name == "gaps" else OLD
    assert "not on these" not in el.report(model, own).findings
    assert (
        "not on these"
        in el.report(model, (OLD - OLD.mean(axis=0)) * 50 + OLD.mean(axis=0)).findings
    )
