"""The experiments of the paper, as sweeps of training runs, with their tables and figures."""
