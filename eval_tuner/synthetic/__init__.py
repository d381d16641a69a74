"""Models that take neither PyTorch nor a download."""
