"""How good a predictor's picks are: kernel by kernel, beside a search, and in a whole network."""
