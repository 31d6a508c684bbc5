"""The ReLU-attention Transformer: heads stored compactly, a fused forward pass, and the plain dense one beside it."""
