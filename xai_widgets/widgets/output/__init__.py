"""What a cell's output holds beside the live view: a text and a picture for readers with no kernel."""
