"""Which columns matter to the model as a whole."""
