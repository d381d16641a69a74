"""What several files of tests share. No test imports another."""
