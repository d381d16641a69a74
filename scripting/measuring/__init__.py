"""Times kernels' schedules, for sampling and for searches alike."""
