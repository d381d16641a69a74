"""Models that people deploy, which decide sizes and branches as they run. For `eval_tuner/deployed.py`."""
