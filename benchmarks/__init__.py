"""Each figure in the docs, measured again: `make bench`, or `make bench BENCH=NAME`."""
