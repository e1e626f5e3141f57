"""Numbers and tables as text and HTML. Nothing here knows of fits."""
