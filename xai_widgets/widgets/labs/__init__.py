"""Teaching views that need no model."""
