"""Where names and units return: the fit, its estimates and its notes."""
