"""Changing the rows of an index, by building a new one from the old one and the changes."""
