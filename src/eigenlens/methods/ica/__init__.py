"""Independent component analysis: whiten by PCA, then rotate away from the Gaussian."""
