"""Experiments in learning: Guess & Check, and the sweeps and devices that every experiment shares."""
