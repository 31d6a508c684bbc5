"""The public names of the package, which `__init__` loads on first use."""

from .datafiles import read_matrix as read_matrix
