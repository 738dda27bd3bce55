"""`fit --method kernel`, and its model under the other commands."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from tests.oracle import normal

FRAME = pd.DataFrame(normal(200) + 4, columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("", {}),
        ("--landmarks 40", {"n_landmarks": 40}),
        (
            "--kernel poly --degree 2 --gamma 0,5 --coef0 2",
            {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 2},
        ),
        ("--kernel linear", {"kernel": "linear"}),
    ],
)
def test_the_commands_agree_with_the_estimator(run, options, parameters):
    FRAME.assign(name=[f"r{i}" for i in range(200)]).to_csv("data.csv", index=False)
    given = {"kernel": "rbf", "gamma": "median", "scale": True, "remove_zero_eig": True}
    model = el.KernelPCA(10, **given | parameters)
    scores = model.fit_transform(FRAME)
    record = run(f"fit data.csv --method kernel {options} --model m.npz --scores s.npy --json")
    assert_allclose(record["explained_variance"], model.explained_variance_)
    assert record["certificate"]["left_out"] == pytest.approx(model.certificate_.left_out)
    assert_allclose(np.load("s.npy"), scores, atol=1e-8)
    assert_allclose(el.load("m.npz").fit(FRAME).eigenvalues_, model.eigenvalues_)
    run("transform m.npz data.csv -o s.csv")
    for source in ("data.csv", "s.csv --from-scores"):
        run(f"reconstruct m.npz {source} -o back.csv")
        back = pd.read_csv("back.csv", index_col="name")
        assert_allclose(back, model.inverse_transform(scores), atol=1e-4)


def test_the_summary_names_the_kernel_and_what_drives_each_component(run):
    FRAME.to_csv("data.csv", index=False)
    summary = run("fit data.csv --method kernel --no-scale -k 2 --scores s.npy")
    correlation = np.corrcoef(FRAME["a"], np.load("s.npy")[:, 0])[0, 1]
    assert "Kernel: rbf, gamma 0.0" in summary
    assert f"PC1   a {correlation:+.2f}" in summary


def test_rows_that_are_all_alike(run):
    np.save("ones.npy", np.ones((5, 2)))
    assert "no components" in run("fit ones.npy --method kernel --scores s.csv", status=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gamma 2", "--gamma needs --method kernel"),
        ("--method kernel --gamma wide", "positive number"),
        ("--method kernel -k mle", "does not apply"),
        ("--method kernel --landmarks 1", "at least 2"),
        ("--method kernel --degree nan", "finite"),
    ],
)
def test_bad_options(run, options, message):
    assert message in run(f"fit table.csv {options}", status=1)
