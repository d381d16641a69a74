"""Real networks, and Sureshot measured on them beside ONNX Runtime."""
