"""The index file: its layout, and writing, mapping and checking it."""
