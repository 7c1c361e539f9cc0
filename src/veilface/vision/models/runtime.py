"""The one place that runs ONNX graphs."""

import os
from typing import Any

from numpy.typing import NDArray

from veilface.core.errors import ModelError

# Only builds such as onnxruntime-gpu have any of these.
GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider")


def gpu_providers() -> list[str]:
    return [name for name in GPU_PROVIDERS if name in _runtime().get_available_providers()]


class Network:
    """A graph with one input. Each call uses one core, and threads may call it at once."""

    def __init__(self, graph: bytes, name: str, *, gpu: bool = False) -> None:
        """With `gpu` it runs on one if it can, which `on_gpu` then tells."""
        options = _runtime().SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised; nothing needs printing.
        self._name = name
        providers = [*(gpu_providers() if gpu else ()), "CPUExecutionProvider"]
        try:
            self._session = _runtime().InferenceSession(graph, options, providers)
            self._input = self._session.get_inputs()[0]
        except Exception as error:  # onnxruntime's errors share no base class.
            raise ModelError(f"cannot load the model {name}: {error}") from error
        self.on_gpu = self._session.get_providers()[0] in GPU_PROVIDERS

    def run(self, tensor: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            outputs: list[NDArray[Any]] = self._session.run(None, {self._input.name: tensor})
        except Exception as error:
            raise ModelError(f"cannot run the model {self._name}: {error}") from error
        return outputs


def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read on import.
    import onnxruntime

    return onnxruntime
