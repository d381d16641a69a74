from sureshot._ort.binding import IOBinding
from sureshot._ort.patched import InferenceSession
from sureshot._ort.values import OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]
