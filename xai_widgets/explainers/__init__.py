"""The objects that users hold: one each for tables, texts, images and histories."""
