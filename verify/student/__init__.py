"""The proof that every student of a construction keeps its teacher's residual stream."""
