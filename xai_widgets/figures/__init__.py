"""Static figures, drawn with matplotlib. They take plain numbers and labels, and compute nothing.

matplotlib is slow to import, so it is imported only inside the functions that need it.
"""
