"""The text in cells becomes numbers, dates and labels."""
