"""The experiment that confirms or refutes the layer-count relation for our constructions."""
