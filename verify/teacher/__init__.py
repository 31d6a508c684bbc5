"""The proof that a teacher equals its program. It shares no logic with the compiler."""
