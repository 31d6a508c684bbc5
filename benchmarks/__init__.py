"""Each module measures both sides of a target in one run, and exits 1 if it misses. `make bench` runs them all."""
