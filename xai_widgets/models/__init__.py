"""How the user's model is called, and what its outputs mean."""
