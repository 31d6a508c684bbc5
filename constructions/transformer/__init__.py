"""The Transformer of Definition A.2, with a causal mask, a BOS token and a linear readout."""
