"""Probabilistic PCA: the posterior of rows with gaps, EM, and what a fitted model gives."""
