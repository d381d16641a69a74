"""Seeded random ONNX graphs, for `eval_tuner/random_graphs.py`."""
