"""Questions whose answers are made of other answers."""
