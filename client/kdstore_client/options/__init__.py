"""The options that commands share, in groups, each with the code that interprets it."""
