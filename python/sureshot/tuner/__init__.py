"""Kernels, their schedules and their timings, for predictors and searches of your own.

kernel = tuner.kernels("resnet.onnx")[1]
schedules = kernel.space.sample(100)
predicted = tuner.predict(kernel, schedules)
measured = [record.us for record in tuner.measure(kernel, schedules)]

The compiler does the work in a child process, one for each thread that calls.
"""

from sureshot.tuner._kernel import Kernel, Schedule, Space, kernels
from sureshot.tuner._learn import ESTIMATE, Arrays, as_arrays, features, predict, rank, train
from sureshot.tuner._measure import measure, race
from sureshot.tuner._records import Record, read_records

__all__ = [
    "ESTIMATE",
    "Arrays",
    "Kernel",
    "Record",
    "Schedule",
    "Space",
    "as_arrays",
    "features",
    "kernels",
    "measure",
    "predict",
    "race",
    "rank",
    "read_records",
    "train",
]
