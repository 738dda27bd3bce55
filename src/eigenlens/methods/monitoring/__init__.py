"""Odd rows, by Hotelling's T² and the squared residual (SPE)."""
