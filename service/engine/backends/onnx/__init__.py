import os

# ONNX Runtime reports to its makers unless it finds this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
