"""Decide whether one set of predictions is better than another, with only NumPy and SciPy."""
