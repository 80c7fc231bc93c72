"""Explainers for things that are not rows: texts and images, explained by hiding their parts."""
