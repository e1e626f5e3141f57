"""Sources are read, batch by batch, into a summary that can be updated and merged."""
