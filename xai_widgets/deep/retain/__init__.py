"""RETAIN, an attention model of histories that explains itself."""
