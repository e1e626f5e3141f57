"""Text becomes terms, and terms become candidates. Nothing here is run as Python."""
