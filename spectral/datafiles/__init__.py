"""Users' data files: CSV, TSV, NPY and IDX, gzipped or not. Needs NumPy only."""

from .reading import read_array, read_labels, read_matrix, read_table
from .table import Table

__all__ = ["Table", "read_array", "read_labels", "read_matrix", "read_table"]
