"""What `import onnxruntime` gives after `sureshot.patch_onnxruntime()`, where it is not installed."""

from sureshot._ort.interface import *  # noqa: F403
from sureshot._ort.patched import InferenceSession as InferenceSession

from . import capi as capi

#: The release of ONNX Runtime that Sureshot is checked against. The folder beside this one says so too.
__version__ = "1.32.0"


def get_version_string() -> str:
    return __version__
