"""What users pass: arrays, dataframes, files that were read, weights and column names."""
