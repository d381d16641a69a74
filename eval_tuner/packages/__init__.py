"""Packages that make their own sessions of ONNX Runtime, and a job for each."""
