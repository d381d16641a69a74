"""Only the helper that optimum imports. The optimisers are ONNX Runtime's own."""
