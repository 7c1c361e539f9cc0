"""How well a method works on a set of faces, and the thresholds that the set supports."""

from veilface.evaluation.calibration import Calibration, calibrate
from veilface.evaluation.evaluating import evaluate
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.results import Evaluation

__all__ = ["Calibration", "Evaluation", "FaceSet", "calibrate", "evaluate"]
