"""Small models of one operator or a few, for `operators.py`."""
