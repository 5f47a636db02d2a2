"""The subcommands, a module for each group, and the options and helpers that they share."""
