"""The front ends. Each turns text into calls of the one type checker."""
