"""The remote index and the command line."""
