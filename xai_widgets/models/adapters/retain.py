"""This package's own RETAIN, which is known by name so that torch need not be imported."""

from xai_widgets.models.adapters.base import Adapter


class RetainAdapter(Adapter):
    package = "xai_widgets"
    class_name = "RETAIN"
    reads_histories = True
