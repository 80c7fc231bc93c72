"""Rules in the table's own terms: for a selection, and for the whole model."""
