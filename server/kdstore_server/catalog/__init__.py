"""The open indexes, and following their files."""
