"""Principal components and clusters of users' data, by a constructed Transformer whose answer is checked."""
