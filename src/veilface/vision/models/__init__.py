"""Finding, checking, preparing and running the ONNX models."""
