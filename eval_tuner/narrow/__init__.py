"""What narrow arithmetic gains in time and size, and what it costs in accuracy."""
