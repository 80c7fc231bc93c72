"""A network's forward pass, recorded as a graph of elementary operations."""
