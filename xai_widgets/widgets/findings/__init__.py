"""Views of what is wrong with a model or its data."""
