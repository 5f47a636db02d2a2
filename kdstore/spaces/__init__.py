"""What distance means: each metric's description, and the mapping of points into the tree's space."""
