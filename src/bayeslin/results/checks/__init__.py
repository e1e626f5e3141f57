"""Whether to trust a fit: its notes, its predictions of its own rows, and its prior's weight."""
