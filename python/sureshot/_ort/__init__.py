"""ONNX Runtime's Python interface, as far as packages use it."""
