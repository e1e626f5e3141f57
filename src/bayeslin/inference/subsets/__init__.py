"""Model averaging over all subsets of some optional terms, under a g-prior."""
