"""The view of importance."""
