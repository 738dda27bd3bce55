"""HebbianPCA against LAPACK and against the rules written out by hand."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import eigenlens as el
from eigenlens.data.rows.streamed import StreamedRows
from eigenlens.runtime import memory
from tests.datasets import mnist
from tests.oracle import CONTAINERS, centred, exact, normal, planted

DATA = planted(6000, 12, [9, 6, 4, 2, *[0.5] * 8]) + 36
VARIANCES, AXES = exact(DATA)


def alignment(model, axes=AXES):
    return np.abs(np.sum(model.components_ * axes[: model.n_components_], axis=1))


def streamed(model, data, height):
    for start in range(0, data.shape[0], height):
        model.partial_fit(data[start : start + height])
    return model


@pytest.fixture(scope="module")
def digits(shared):
    with np.load(shared / "data/mnist.npz") as file:
        labels = np.append(file["y_train"], file["y_test"])
    images = mnist()
    covariance = np.cov(images.T, ddof=0)
    return images, labels, covariance, np.linalg.eigvalsh(covariance)[::-1][:10]


@pytest.mark.parametrize("form", ["stored", 1e6, 1e-6, "sorted", "sorted file"])
def test_three_passes_over_mnist(digits, form, tmp_path):
    images, labels, covariance, variances = digits
    unit = 1 if isinstance(form, str) else form
    data = images[np.argsort(labels)] if "sorted" in str(form) else images * unit
    if form == "sorted file":
        np.save(tmp_path / "sorted.npy", data)
        data = el.read(tmp_path / "sorted.npy", memory="120MB")
        assert data.streamed
    model = el.HebbianPCA(10).fit(data)
    assert "in 3 passes" in model.certificate_.reason
    assert np.trace(model.components_ @ covariance @ model.components_.T) > 0.999 * variances.sum()
    assert_allclose(model.explained_variance_ / unit**2, variances, rtol=0.01)


@pytest.mark.parametrize("scale", [False, True])
def test_fit_measures_the_outputs_and_the_residuals(scale):
    model = el.HebbianPCA(3, scale=scale).fit(DATA)
    assert_allclose(model.explained_variance_, (model.transform(DATA) ** 2).mean(axis=0))
    matrix = centred(DATA) / (DATA.std(axis=0) if scale else 1)
    axes, values = model.components_, model.explained_variance_
    residuals = np.linalg.norm(axes @ matrix.T @ matrix / 6000 - values[:, None] * axes, axis=1)
    assert_allclose(model.certificate_.residuals, residuals / values, atol=1e-12)
    assert_allclose(model.explained_variance_ratio_, values / matrix.var(axis=0).sum())
    assert str(model.certificate_).startswith("approximate: hebbian")
    assert not model.certificate_.converged


@pytest.mark.parametrize("count", [1, 3])
def test_a_fixed_rate_is_the_textbook_rule(count):
    model = el.HebbianPCA(count, learning_rate=0.01).partial_fit(DATA[:5])
    weights = model._model().network.weights.T.copy()
    for index in range(5, 40):
        row = DATA[index] - DATA[: index + 1].mean(axis=0)
        outputs = weights @ row
        weights += 0.01 * (np.outer(outputs, row) - np.tril(np.outer(outputs, outputs)) @ weights)
        model.partial_fit(DATA[index : index + 1])
    assert_allclose(model._model().network.weights.T, weights, atol=1e-12)


@pytest.mark.parametrize(("height", "rate"), [(1, "auto"), (7, "auto"), (6000, "auto"), (16, 0.02)])
def test_a_stream_near_36_converges_to_the_ordered_axes(height, rate):
    model = streamed(el.HebbianPCA(3, learning_rate=rate), DATA[: 3000 * min(height, 2)], height)
    assert alignment(model).min() > 0.98
    assert_allclose(model.explained_variance_, VARIANCES[:3], rtol=0.1)
    assert_allclose(model.mean_, DATA[: model.n_samples_seen_].mean(axis=0))
    assert str(model.certificate_).endswith("residuals not measured")


@pytest.mark.parametrize("unit", [2.0**-300, 2.0**300])
def test_the_step_is_the_same_at_any_scale(unit):
    plain, scaled = (streamed(el.HebbianPCA(3), DATA * each, 500) for each in (1, unit))
    assert_allclose(scaled.components_, plain.components_, atol=1e-9)


@pytest.mark.parametrize("rate", [0.13, 1, 1e200])
def test_divergence_is_an_error_that_changes_nothing(rate):
    with pytest.raises(el.InputError, match=r"diverged at learning_rate=.*try 0\.004"):
        el.HebbianPCA(2, learning_rate=rate).fit(DATA)
    model = el.HebbianPCA(2).fit(DATA)
    before = model._model().network
    with pytest.raises(el.InputError, match="diverged"):
        model.set_params(learning_rate=rate).partial_fit(DATA)
    assert model._model().network is before


@pytest.mark.parametrize("height", [10, 12_000])
def test_forgetting_follows_a_drift(height):
    angles = np.linspace(0, np.pi / 2, 12_000)[:, None]
    axis = np.hstack([np.cos(angles), np.sin(angles), np.zeros((12_000, 4))])
    data = axis * normal(12_000, [5]) + normal(12_000, [1] * 6, seed=1) + 20 * angles * np.eye(6)[5]
    model = el.HebbianPCA(1, forgetting_factor=0.998)
    model = streamed(model, data, height) if height == 10 else model.fit(data)
    assert alignment(model, axis[-1:]) > 0.99
    assert_allclose(model.explained_variance_, 26, rtol=0.15)
    assert_allclose(model.mean_, np.average(data, 0, 0.998 ** np.arange(12_000)[::-1]), atol=1e-9)
    assert alignment(el.HebbianPCA(1).fit(data), axis[-1:]) < 0.8


OTHERS = {"dask": lambda data: da.from_array(data, (900, -1))}


@pytest.mark.parametrize("kind", CONTAINERS | OTHERS)
def test_every_container(kind):
    data = (CONTAINERS | OTHERS)[kind](DATA)
    for method in ("fit", "partial_fit"):
        found, plain = (getattr(el.HebbianPCA(3), method)(each) for each in (data, DATA))
        assert_allclose(found.components_, plain.components_, atol=1e-8)


def test_sorted_partitions_that_cannot_be_held_are_mixed(monkeypatch):
    monkeypatch.setattr(memory, "holds", lambda _: False)
    monkeypatch.setattr(memory, "held_bytes", lambda: 500_000)
    data = da.from_array(DATA[np.argsort(DATA @ AXES[0])], (900, -1))
    assert alignment(el.HebbianPCA(3, n_passes=3).fit(data)).min() > 0.999


def test_a_wide_sparse_stream_holds_only_d_by_k():
    rng, topic = np.random.default_rng(0), np.zeros(200_000)
    topic[:50] = 50**-0.5
    noise = sp.random_array((600, 200_000), density=5e-5, rng=rng, format="csr")
    data = noise + sp.csr_array(rng.normal(0, 5, (600, 1))) @ sp.csr_array(topic[None])
    model = streamed(el.HebbianPCA(1), data, 100)
    assert alignment(model, topic[None]) > 0.99
    assert (
        max(np.size(getattr(model._model().network, n)) for n in ("weights", "averaged")) == 200_000
    )


def test_short_data_gets_enough_steps_and_null_nodes_have_no_variance():
    data = np.column_stack([planted(40, 5, [4, 3.5, 1]), np.full(40, 0.1)])
    model = el.HebbianPCA(5, whiten=True).fit(data)
    assert_allclose(model.explained_variance_, np.array([4, 3.5, 1, 0, 0]) * 39 / 40)
    assert not model.components_[:3, 5].any()
    assert not model.transform(data)[:, 3:].any()
    assert not el.HebbianPCA(1).fit(np.ones((5, 2))).explained_variance_.any()


def test_new_rows_weigh_as_much_as_those_that_fit_presented_many_times():
    model = el.HebbianPCA(1).fit(normal(100, [2, 1]))
    model.partial_fit(normal(1000, [1, 3], seed=1))
    assert abs(model.components_[0, 1]) > 0.99


def test_the_learning_curve_rises_to_the_share_captured():
    model = el.HebbianPCA(3, n_passes=2).fit(DATA)
    presented, shares = model.learning_curve_.T
    assert (np.diff(presented) > 0).all()
    assert presented[-1] > 0.98 * 12_000
    assert shares[0] < shares[-1] - 0.05
    assert_allclose(shares[-1], 19 / 25, atol=0.03)


def test_fit_goes_on_while_a_few_heavy_rows_are_missed_or_else_warns():
    data = normal(20_000, [10, 6, 4, *[1] * 27])
    data[100, -1] = 1e4
    model = el.HebbianPCA(3, random_state=1).fit(data)
    assert_allclose(model.explained_variance_, exact(data)[0][:3], rtol=0.01)
    with pytest.warns(el.AccuracyWarning, match="far from the axes"):
        el.HebbianPCA(3, n_passes=3, random_state=1).fit(data)


@pytest.mark.parametrize("scale", [False, True])
def test_a_long_silence_under_forgetting_leaves_a_network_that_learns(scale):
    data, model = DATA[:1000] - 36, el.HebbianPCA(2, forgetting_factor=0.9, scale=scale)
    silent = data * (np.arange(12) > 0) * scale
    for batch in (data, *[silent] * 10, data):
        assert np.isfinite(model.partial_fit(batch).components_).all()
    assert 0.2 < model.explained_variance_ratio_.sum() < 0.9


def test_running_variances_describe_the_axes_from_the_first_batch_on():
    model = el.HebbianPCA(2).partial_fit(DATA[:20])
    assert_allclose(model.explained_variance_, model.transform(DATA[:20]).var(axis=0))
    late = streamed(el.HebbianPCA(3), np.vstack([np.full((3000, 12), 36), DATA[:3000]]), 100)
    assert_allclose(late.explained_variance_ratio_.sum(), 19 / 25, atol=0.03)
    null = streamed(el.HebbianPCA(4), planted(3000, 9, [4, 1]), 100)
    assert_array_equal(null.explained_variance_ > 0, [True, True, False, False])


def test_shuffling_a_file_reads_in_proportion_to_its_size(tmp_path, monkeypatch):
    loads, load = [], StreamedRows._block
    monkeypatch.setattr(StreamedRows, "_block", lambda *given: loads.append(1) or load(*given))
    counts = []
    for copies in (2, 4):
        np.save(tmp_path / "data.npy", np.tile(DATA, (copies, 1)))
        el.HebbianPCA(1).partial_fit(el.read(tmp_path / "data.npy", memory="200KB"))
        counts.append(len(loads) - sum(counts))
    assert counts[1] < 2.5 * counts[0]


def test_names_are_kept_and_bad_batches_refused():
    frame = pd.DataFrame(DATA).add_prefix("c")
    model = el.HebbianPCA(2).partial_fit(frame[:99]).partial_fit(frame.iloc[99:200, ::-1])
    plain = el.HebbianPCA(2).partial_fit(DATA[:99]).partial_fit(DATA[99:200])
    assert_allclose(model.components_, plain.components_, atol=1e-10)
    assert_array_equal(model.feature_names_in_, frame.columns)
    with pytest.raises(el.InputError, match='Column "c3" has 9 missing'):
        model.partial_fit(frame[:9].assign(c3=np.nan))
    with pytest.raises(el.InputError, match="has 2 nodes"):
        model.set_params(n_components=3).partial_fit(frame)
    assert model.n_samples_seen_ == 200


@pytest.mark.parametrize(
    "given",
    [{"n_components": 13}, {"n_components": 0.5}, {"forgetting_factor": 0}, {"learning_rate": -1}],
)
def test_bad_parameters_are_named(given):
    with pytest.raises(el.InputError, match=next(iter(given))):
        el.HebbianPCA(**given).fit(DATA)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator():
    results = check_estimator(el.HebbianPCA(n_passes=3))
    assert sum(result["status"] == "passed" for result in results) > 40
