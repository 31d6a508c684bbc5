"""Certificates: what one holds, its figures, and its folder."""
