"""Models as people export them, for `eval_tuner/exports.py`."""
