"""Block constructions: plain data that says which blocks of a student hold the teacher, are zero, or are free."""
