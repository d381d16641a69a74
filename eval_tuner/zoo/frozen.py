"""Frozen graphs made with TensorFlow, and TensorFlow as their reference."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from eval_tuner.checking.accuracy import check_depends_on_input
from eval_tuner.checking.inputs import Tensors, seeded_input

LAYERS = STEPS = 8
WIDTH = 256


class Session:
    """Runs a frozen graph with TensorFlow's default optimisations, as our models run."""

    def __init__(self, path: Path, outputs: list[str], threads: int = 1) -> None:
        graph = tf.Graph()
        with graph.as_default():
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads
        )
        self._session = tf.compat.v1.Session(graph=graph, config=config)
        self._outputs = outputs

    def run(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))


def freeze(function: Callable[[Any], Any], shape: tuple[int | None, ...], path: Path) -> None:
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec(shape, tf.float32, name="x"))
    path.write_bytes(convert_variables_to_constants_v2(concrete).graph.as_graph_def().SerializeToString())


def write_application(name: str, path: Path) -> Tensors:
    """Freezes one of Keras's applications with seeded weights, and returns inputs for it."""
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    side = model.input_shape[1]

    def sample(batch: int, seed: int) -> Tensors:
        images = seeded_input("x", (batch, 3, side, side), np.float32, seed)
        return {"x:0": images.transpose(0, 2, 3, 1).copy()}

    # As in networks/pytorch.py: a positive shift keeps a random network from being chaotic, and one pass in
    # training mode gives each batch norm the statistics of its input.
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(random.normal(1.2, 0.2, layer.beta.shape))
            if layer.scale:
                layer.gamma.assign(random.uniform(0.7, 1.3, layer.gamma.shape))
    model(sample(8, 100)["x:0"], training=True)

    freeze(lambda x: model(x, training=False), (1, side, side, 3), path)
    session = Session(path, ["Identity:0"])
    check_depends_on_input(session.run(sample(1, 0)), session.run(sample(1, 1)), least=0.05)
    return sample(1, 0)


def write_lstm(path: Path) -> Tensors:
    """An unrolled LSTM in the form of NNFusion's tutorial: each gate has two products of its own."""
    random = np.random.default_rng(0)

    def weights(*shape: int) -> Any:
        return tf.Variable(random.normal(0, 2 / WIDTH**0.5, shape), dtype=tf.float32)

    gates = [
        [(weights(WIDTH, WIDTH), weights(WIDTH, WIDTH), weights(WIDTH)) for _ in range(4)]
        for _ in range(LAYERS)
    ]

    def network(x: Any) -> Any:
        states = [(tf.zeros((1, WIDTH)), tf.zeros((1, WIDTH)))] * LAYERS
        for step in range(STEPS):
            value = x[step]
            for layer, (c, h) in enumerate(states):
                i, j, f, o = (tf.matmul(value, w) + tf.matmul(h, u) + b for w, u, b in gates[layer])
                c = c * tf.sigmoid(f + 1.0) + tf.sigmoid(i) * tf.tanh(j)
                value = tf.tanh(c) * tf.sigmoid(o)
                states[layer] = c, value
        return value

    freeze(network, (STEPS, 1, WIDTH), path)
    return {"x:0": seeded_input("x", (STEPS, 1, WIDTH), np.float32, 0)}
