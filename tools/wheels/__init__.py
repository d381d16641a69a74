"""Builds the manylinux wheels; `./dev wheel` runs it."""
