"""Explicit weights for three schedules of the power method. Each is written once, as steps.

`building` lays the steps out as layers, and `depth` has SymPy count them.
"""
