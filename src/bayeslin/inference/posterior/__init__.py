"""The mixture over models and nodes, and the distributions that follow from it."""
