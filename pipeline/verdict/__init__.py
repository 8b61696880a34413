"""Is one set of predictions better than another? Arrays in, numbers out: NumPy and SciPy only."""
