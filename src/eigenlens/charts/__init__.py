"""Each chart's numbers, which `plot` and the report both draw."""
