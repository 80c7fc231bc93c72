"""ICE curves, partial dependence, and the ranking of pairs."""
