"""A file per view. A view computes on a worker and sends arrays; the browser does the interaction."""
