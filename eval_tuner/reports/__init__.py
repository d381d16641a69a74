"""What was measured, as text, files and plots."""
