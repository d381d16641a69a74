"""ONNX's own operator tests, run through `sureshot.backend`."""
