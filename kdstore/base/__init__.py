"""Small helpers that every layer uses. Nothing here knows what an index is."""
