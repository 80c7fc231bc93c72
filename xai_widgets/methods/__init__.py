"""A file per method: a function in, a frozen result out."""
