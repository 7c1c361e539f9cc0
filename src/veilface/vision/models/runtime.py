"""The one place that runs ONNX graphs."""

import os
from typing import Any

from numpy.typing import NDArray

from veilface.core.errors import ModelError


class Network:
    """A graph with one input. Each call uses one core, and threads may call it at once."""

    def __init__(self, graph: bytes, name: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read on import.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised; nothing needs printing.
        self._name = name
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            self._input = self._session.get_inputs()[0].name
        except Exception as error:  # onnxruntime's errors share no base class.
            raise ModelError(f"cannot load the model {name}: {error}") from error

    def run(self, tensor: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            outputs: list[NDArray[Any]] = self._session.run(None, {self._input: tensor})
        except Exception as error:
            raise ModelError(f"cannot run the model {self._name}: {error}") from error
        return outputs
