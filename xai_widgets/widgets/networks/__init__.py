"""Views of pictures and histories."""
