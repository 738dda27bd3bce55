"""Run scikit-learn's installed tests on eigenlens's classes: `python -m tests.conformance`.

A test that is listed here may fail, for the reason given. docs/scikit-learn.md has each difference.
"""

import os
import sys
import tempfile

import pytest

CLASSES = ("PCA", "IncrementalPCA", "TruncatedSVD", "KernelPCA", "FastICA")
MODULES = ("pca", "incremental_pca", "truncated_svd", "kernel_pca", "fastica")
EXCUSED = {
    "it reads a private attribute": ["test_pca_svd_solver_auto"],
    "it expects an error, where eigenlens gives the answer": [
        "test_array_api_error_and_warnings_on_unsupported_params",
        "test_fit_mle_too_few_samples",
        "test_incremental_pca_set_params",
        "test_incremental_pca_sparse",
        "test_kernel_pca_raise_not_fitted_error",
        "test_kernel_pca_sparse",
        "test_n_components_mle_error",
        "test_n_components_none",
        "test_precomputed_kernel_not_psd",
        "test_sparse_pca_solver_error",
        "test_too_many_components",
    ],
    "it expects such an error, or another's exact words": [
        "test_incremental_pca_validation",
        "test_pca_validation",
    ],
    "whitening does not change the likelihood": ["test_pca_score"],
    "a precomputed kernel must be symmetric": ["test_kernel_pca_precomputed_non_symmetric"],
    "sources are sorted, and scikit-learn's fastica function does not": ["test_fastica_simple"],
    "fitted attributes are NumPy arrays": [
        "test_pca_array_api_compliance",
        "test_pca_mle_array_api_compliance",
    ],
    "FastICA's matrices are float64": ["test_fastica_attributes_dtypes"],
    "data of low rank gives fewer sources": ["test_fastica_eigh_low_rank_warning"],
}


class Excuses:
    def pytest_collection_modifyitems(self, items):
        reasons = {name: reason for reason, names in EXCUSED.items() for name in names}
        for item in items:
            if reason := reasons.get(item.originalname):
                item.add_marker(pytest.mark.xfail(reason=reason))


def main():
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = os.environ["SCIPY_ARRAY_API"] = "1"
    from sklearn import decomposition

    import eigenlens

    for name in CLASSES:
        setattr(decomposition, name, getattr(eigenlens, name))
    modules = [f"sklearn.decomposition.tests.test_{name}" for name in MODULES]
    with tempfile.TemporaryDirectory() as folder:  # Away from this project's settings for pytest.
        options = ["-q", "-c", os.devnull, "--rootdir", folder, "--disable-warnings", "--pyargs"]
        return pytest.main([*options, *modules, *sys.argv[1:]], plugins=[Excuses()])


if __name__ == "__main__":
    sys.exit(main())
