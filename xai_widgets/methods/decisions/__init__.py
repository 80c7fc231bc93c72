"""From a prediction to a decision: its reasons, and what would change it."""
