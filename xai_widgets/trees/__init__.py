"""Exact explanations of tree ensembles: a reader per library, one Forest, and compiled kernels."""
