"""Sureshot in a contest. It launches nothing before its turn, so a kernel that hangs disturbs no other."""

from functools import partial

from tools.gpu_kit.c_api import Model, bind
from tools.gpu_kit.stopwatch import Stopwatch

if __name__ == "__main__":
    stopwatch = Stopwatch()
    model = Model(stopwatch.orders["artifact"], stopwatch.orders["emulate"])
    stopwatch.report(stopwatch.measure(partial(bind, model)))
