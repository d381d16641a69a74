"""Compares compiled random graphs with ONNX Runtime and with Sureshot's interpreter."""

import contextlib
import copy
import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE
from eval_tuner.checking.inputs import Tensors
from eval_tuner.fuzz.graphs import Example, draw
from eval_tuner.fuzz.sketchpad import session_of
from sureshot import backend
from sureshot._compare import evaluate


def _complaint(results: Tensors, expected: Tensors) -> str:
    """Values are of the order of 1, so a result that cancels to nothing is held to that scale."""
    for name, wanted in expected.items():
        got = results[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"{name} is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        error = np.linalg.norm((got - wanted).ravel()) / max(float(np.linalg.norm(wanted.ravel())), 0.1)
        if not error <= TOLERANCE:
            return f"{name} has an error of {error:.1e}"
    return ""


def check(seed: int, emulate: bool = False) -> str:
    """What is wrong; empty if nothing is."""
    example = draw(seed)
    try:
        prepared = backend.prepare(example.model, target="cuda:sm_90" if emulate else None, emulate=emulate)
        compiled = dict(zip(example.expected, prepared.run(example.feed), strict=True))
        interpreted = sureshot.compile(example.constant).run({})
    except (sureshot.Error, RuntimeError) as error:
        return f"seed {seed}: {error}"
    for reference, results in (("ONNX Runtime", example.expected), ("the interpreter", interpreted)):
        if complaint := _complaint(compiled, results):
            return f"seed {seed}: against {reference}, {complaint}"
    return ""


def _open(example: Example, seed: int) -> tuple[onnx.ModelProto, int]:
    """The model with every axis of one size, in all its inputs, named "n"; and that size, or 0."""
    sizes = sorted({size for x in example.feed.values() for size in x.shape if size > 1})
    size = sizes[seed % len(sizes)] if sizes else 0
    model = copy.deepcopy(example.model)
    for dim in (dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim):
        if dim.dim_value == size:
            dim.dim_param = "n"
    return model, size


def _draw_sizes(symbols: list[dict[str, Any]], random: np.random.Generator) -> Iterator[dict[str, int]]:
    """Both ends, and three points between, where the axes that no operator has tied differ."""
    values = {each["name"]: range(each["min"], each["max"] + 1, each["step"]) for each in symbols}
    points = [{name: each[end] for name, each in values.items()} for end in (0, -1)]
    points += [{name: int(random.choice(each)) for name, each in values.items()} for _ in range(3)]
    for sizes in points:
        sizes |= {each["name"]: evaluate(each["equals"], sizes) for each in symbols if "equals" in each}
        if all(size in values[name] for name, size in sizes.items()):
            yield sizes


def check_range(seed: int, emulate: bool = False) -> str | None:
    """As `check`, with a range for one size. None if the graph holds to that size, as many do."""
    example, random = draw(seed), np.random.default_rng(seed)
    model, size = _open(example, seed)
    for low in (1, size) if size else ():
        with contextlib.suppress(sureshot.Error), tempfile.TemporaryDirectory() as folder:
            path, dims = Path(folder) / "model.sshot", {"n": (low, 2 * size + 1)}
            sureshot.compile(model, target="cuda:sm_90" if emulate else "host", dims=dims).save(path)
            compiled = sureshot.load(path, emulate=emulate)
            break
    else:
        return None

    reference = session_of(model)
    for sizes in _draw_sizes(compiled.info["symbols"], random):
        feed = {}
        for tensor in compiled.info["inputs"]:
            x, shape = example.feed[tensor["name"]], [evaluate(each, sizes) for each in tensor["shape"]]
            feed[tensor["name"]] = random.uniform(x.min(initial=0), x.max(initial=0), shape).astype(x.dtype)
        try:
            expected = dict(zip(example.expected, reference.run(None, feed), strict=True))
        except Exception:  # ONNX Runtime's have no common base; an index of the graph's is now out of range
            continue
        if complaint := _complaint(compiled.run(feed), expected):
            return f"seed {seed}: with {sizes}, {complaint}"
    return ""


def check_all(seeds: range, ranges: bool, emulate: bool) -> bool:
    """On all cores. Prints what is wrong, and returns whether nothing is."""
    checked = failures = 0
    checker = partial(check_range if ranges else check, emulate=emulate)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for complaint in pool.map(checker, seeds, chunksize=8):
            checked += complaint is not None
            if complaint:
                print(complaint, flush=True)
                failures += 1
    print(f"{checked - failures} of {checked} graphs are right")
    return failures == 0
