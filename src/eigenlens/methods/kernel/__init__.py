"""Kernel PCA: kernels, the exact and the landmark fit, and pre-images."""
