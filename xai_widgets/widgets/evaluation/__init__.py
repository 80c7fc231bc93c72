"""Views that judge models."""
