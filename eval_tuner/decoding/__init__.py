"""Decoders and their rivals, for eval_tuner/decoders.py."""
