"""Times schedules, for the predictor to learn from."""
