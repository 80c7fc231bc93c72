"""LIME: a small model fitted around one prediction."""
