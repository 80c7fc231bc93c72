"""What the user passed in: tables, their features and grids, and histories."""
