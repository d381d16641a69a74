import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # before any test loads ONNX Runtime
