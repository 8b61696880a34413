"""One reader for each form of data. Each returns Examples by split."""
