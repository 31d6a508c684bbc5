"""The proof that every student of a construction keeps what it claims of its teacher."""
