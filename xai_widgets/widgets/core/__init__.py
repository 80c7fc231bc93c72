"""What all views share: settings, the worker, the widgets' bases and the rows that views draw."""
