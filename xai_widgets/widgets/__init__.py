"""A file per view. A view is a pure function from a context and settings to a stream of messages.

To add one:

1. Write its settings and its message as frozen dataclasses. `core.settings` says how a field becomes a
   trait, and `messages.fields` how a field's type says that it holds rows' data.
2. Write ``stages(context, settings, progress)``, which yields ever better messages.
3. Name the three in a `ViewSpec`, and give that to a subclass of `TableView` or `ItemView` with a docstring.
   That is all it takes to run on a worker and to export. rules/surrogate.py is a short example.
4. Run ``python -m xai_widgets.widgets.messages.typescript``, and draw the message in js/src/views.
"""
