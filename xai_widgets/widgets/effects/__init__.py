"""Views of how the prediction follows a column."""
