"""What is kept of the rows, and the linear systems that follow from it."""
