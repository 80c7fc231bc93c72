"""What is wrong with a model or its data: weak spots, shift, and a list of findings."""
