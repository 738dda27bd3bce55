import numpy as np
import pytest
from sklearn import decomposition

from eigenlens import PCA
from tests.oracle import normal, planted


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_scikit_learn_where_the_choice_is_close(seed):
    data = normal(60, 1 + 3 * 0.7 ** np.arange(15), seed)
    assert PCA("mle").fit(data).n_components_ == decomposition.PCA("mle").fit(data).n_components_


def test_data_with_no_noise_gives_its_rank():
    assert PCA("mle").fit(planted(100, 10, [3, 2, 1])).n_components_ == 3


def test_repeated_rows_of_wide_data_count_like_weights():
    data = planted(40, 300, [90, 40, 20]) + normal(40, np.full(300, 0.1), seed=1)
    assert PCA("mle").fit(data.repeat(2, axis=0)).n_components_ == 3
    assert PCA("mle").fit(data, sample_weight=np.full(40, 2)).n_components_ == 3
