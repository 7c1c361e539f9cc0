"""The default models."""

import os
from functools import cache
from pathlib import Path

from tests.support.data import ROOT
from veilface.recognizers.loading import load_recognizer

MODELS = Path(os.environ.get("VEILFACE_MODELS", ROOT / ".models"))


@cache
def recognizer():
    return load_recognizer(models=MODELS)
