"""The PCA network: one linear layer that learns the principal axes from batches of rows."""
