"""What every kind of index shares: its methods, their checks and results, and what a builder reads."""
