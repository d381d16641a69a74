"""Compiled models and sessions beside ONNX Runtime, and refusals."""

import onnxruntime
import pytest

import sureshot
from eval_tuner.checking.reference import Reference
from helpers.one_node import assert_same


def compare(compiled, source, feed):
    expected = Reference(source.SerializeToString()).run(feed)
    for name, result in compiled.run(feed).items():
        assert_same(result, expected[name], atol=3e-5)


def message(action, *arguments, **options):
    with pytest.raises(sureshot.Error) as caught:
        action(*arguments, **options)
    return str(caught.value)


def both(model, **options):
    data = model.SerializeToString()
    return sureshot.InferenceSession(data, **options), onnxruntime.InferenceSession(data)


def agree(ours, theirs, feed):
    for result, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
        assert_same(result, expected, atol=1e-4)
