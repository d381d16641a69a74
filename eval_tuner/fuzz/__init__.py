"""Seeded random ONNX graphs, and their checks."""
