"""Views of LIME's weights."""
