"""Linear algebra, distributions and integration, which know nothing of regression."""
