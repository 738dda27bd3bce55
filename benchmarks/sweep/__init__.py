"""Cases that are drawn from a seed, each beside its peers: `python -m benchmarks.sweep`."""
