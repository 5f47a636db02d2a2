"""A reader for each file format. `tables/opening.py` chooses among them."""
