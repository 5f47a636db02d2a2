"""From a Python function to machine code, and from stored machine code back to a function. No kernel is known here."""
