"""What every method is given, and where results are remembered."""
