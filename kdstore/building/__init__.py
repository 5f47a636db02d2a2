"""From a source of points to the arrays of an index, within a memory budget."""
