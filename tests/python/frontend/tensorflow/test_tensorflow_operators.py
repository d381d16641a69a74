"""TensorFlow's operators against TensorFlow itself, where that is installed."""

import numpy as np
import pytest

import sureshot
from helpers.one_node import assert_same, floats

tf = pytest.importorskip(
    "tensorflow", reason="TensorFlow is not installed; see tools/requirements/tensorflow.txt"
)

W = floats(3, 2, 4, 6)
INDICES = np.array([[1, 0, 1], [0, 4, 1]], np.int32)
UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf erfc exp expm1 floor is_finite
    log log1p negative reciprocal rint round rsqrt sigmoid sign sin sinh softplus sqrt square tan tanh"""
BINARY = """add divide divide_no_nan equal floordiv floormod greater less_equal maximum minimum
    multiply multiply_no_nan not_equal pow squared_difference subtract"""


@tf.function
def helper(x, y):
    return tf.math.top_k(x, 2).indices, x + y


#: Each takes an image of the shape [2, 7, 6, 4].
CASES = {
    "unary": lambda x: [getattr(tf.math, name)(x) for name in UNARY.split()],
    "binary": lambda x: [getattr(tf.math, name)(x, tf.round(x[0, 0] * 2)) for name in BINARY.split()],
    "activations": lambda x: [
        f(x * 5)
        for f in (
            tf.nn.relu6,
            tf.nn.elu,
            tf.nn.selu,
            tf.nn.leaky_relu,
            tf.nn.gelu,
            tf.nn.softsign,
            tf.nn.log_softmax,
        )
    ],
    "conv": lambda x: [
        tf.nn.conv2d(x, W, [2, 3], "SAME"),
        tf.nn.conv2d(x, W, 1, [[0, 0], [1, 2], [0, 3], [0, 0]], dilations=[2, 1]),
        tf.nn.conv2d(x, W[:, :, :2], 1, "VALID"),
        tf.nn.depthwise_conv2d(x, W, [1, 2, 2, 1], "SAME"),
        tf.nn.conv1d(x[0], W[0], 2, "SAME"),
        tf.nn.conv3d(x[None], W[None], [1, 1, 2, 1, 1], "SAME"),
        tf.nn.atrous_conv2d(x, W, 2, "SAME"),
    ],
    "transposed conv": lambda x: [
        tf.nn.conv2d_transpose(x, W.transpose(0, 1, 3, 2), shape, strides, padding)
        for shape, strides, padding in [
            ([2, 14, 17, 6], [2, 3], "SAME"),
            ([2, 13, 18, 6], [2, 3], "SAME"),
            ([2, 16, 12, 6], [2, 2], "VALID"),
        ]
    ],
    "pools": lambda x: [
        tf.nn.max_pool2d(x, [2, 3], 2, "SAME"),
        tf.nn.avg_pool2d(x, 3, [2, 1], "SAME"),
        tf.nn.avg_pool3d(x[None], 2, 1, "VALID"),
        tf.nn.lrn(x, 1, 2.0, 0.3, 0.75),
    ],
    "batch norm": lambda x: [tf.compat.v1.nn.fused_batch_norm(x, W[0, 0, :, 0], W[0, 0, :, 1])[0]],
    "resize": lambda x: [
        resize(images=x, size=size, align_corners=corners, half_pixel_centers=centres)
        for resize in (tf.raw_ops.ResizeBilinear, tf.raw_ops.ResizeNearestNeighbor)
        for corners, centres in ((False, False), (True, False), (False, True))
        for size in ([14, 4], [3, 21], [1, 6], [49, 41])
    ],
    "blocks": lambda x: [
        tf.nn.depth_to_space(x, 2),
        tf.nn.space_to_depth(x[:, 1:], 2),
        tf.space_to_batch(x, [2, 3], [[1, 2], [0, 3]]),
        tf.batch_to_space(tf.reshape(x, [12, 2, 7, 2]), [2, 3], [[1, 0], [2, 3]]),
    ],
    "movement": lambda x: [
        tf.pad(x, [[0, 1], [2, 0], [1, 1], [0, 0]], "SYMMETRIC"),
        tf.pad(x, [[0, 1], [2, 0], [1, 1], [0, 0]], "REFLECT"),
        tf.reverse(x, [1, -1]),
        tf.stack(tf.unstack(x, axis=-1)[::2], 1),
        *tf.split(x, [2, -1, 1], 1),
        tf.linalg.band_part(x, 1, 2),
        x[..., None, -9::-1][1, ::-2],
        tf.broadcast_to(tf.squeeze(x[:1, :1]), [3, 6, 4]),
        tf.slice(x, [1, 2, 0, 1], [-1, 3, 2, -1]),
    ],
    "indices": lambda x: [
        tf.gather(x, INDICES, axis=2),
        tf.gather(x, INDICES, axis=2, batch_dims=1),
        tf.gather_nd(x, INDICES),
        tf.tensor_scatter_nd_add(x, INDICES, x[0, 0, :2]),
        tf.scatter_nd(INDICES[:, :1], x[0, 0, :2], [3, 4]),
        tf.one_hot(tf.cast(x * 2, tf.int32), 3, axis=1),
        *tf.math.top_k(tf.round(x), 3),
        tf.reverse_sequence(x, [3, 6], 2, 0),
    ],
    "reductions": lambda x: [
        tf.reduce_prod(x, [-1, 0]),
        tf.reduce_min(x, 1, keepdims=True),
        tf.reduce_any(x > 1, 2),
        tf.math.reduce_euclidean_norm(x),
        tf.argmin(x, 1, tf.int32),
        tf.cumsum(x, 1, exclusive=True, reverse=True),
        tf.math.cumprod(x, 2),
        tf.einsum("bijc,bkjc->bik", x, x),
        tf.matmul(x, x[:1], transpose_a=True),
    ],
    "types": lambda x: [
        tf.cast(tf.cast(x, tf.bfloat16), tf.float64),
        tf.cast(x, tf.float16) * 2,
        tf.bitcast(x, tf.int32),
        tf.zeros_like(x, tf.int64),
        tf.shape(x, tf.int64),
    ],
    "ranges": lambda x: [
        x[0, 0, 0, 0] + tf.range(0.0, *ends) for ends in [(1, 0.01), (0.3, 0.1), (0.6, 0.2)]
    ],
    "functions": lambda x: [
        *helper(x, x[0]),
        tf.cond(tf.constant(3) > tf.rank(x), lambda: -x, lambda: x * 2),
    ],
}


def frozen(function, x):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    concrete = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(x.shape, name="x"))
    return [each.graph.as_graph_def() for each in (concrete, convert_variables_to_constants_v2(concrete))]


@pytest.mark.parametrize("name", CASES)
def test_operators(name):
    x = floats(2, 7, 6, 4)
    expected = CASES[name](tf.constant(x))
    for graph in frozen(CASES[name], x):  # freezing inlines functions, and makes a Switch of an If
        for actual, wanted in zip(sureshot.compile(graph).run({"x": x}).values(), expected, strict=True):
            assert_same(actual, wanted.numpy(), atol=1e-5)


@pytest.mark.parametrize("index", [1, 7])
def test_branches_with_a_constant_and_with_an_index_that_they_guard(index):
    def choose(x):
        i = tf.cast(x[0], tf.int32)
        return tf.cond(i < 3, lambda: tf.gather(x, i), lambda: tf.constant(9.0))

    x = np.array([index, 5, 6], np.float32)
    (y,) = sureshot.compile(frozen(choose, x)[1]).run({"x": x}).values()
    assert y == {1: 5, 7: 9}[index]


@pytest.mark.parametrize("is_lowered", [False, True])
def test_keras_s_recurrent_layers_take_any_batch_and_length(is_lowered):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    layers = tf.keras.layers
    tf.keras.utils.set_random_seed(0)
    model = tf.keras.Sequential(
        [
            tf.keras.Input((None, 5)),
            layers.Masking(),
            layers.Bidirectional(layers.LSTM(8, return_sequences=True)),
            layers.SimpleRNN(6, return_sequences=True),
            layers.GRU(4, go_backwards=True),
        ]
    )
    concrete = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec([None, None, 5]))
    graph = convert_variables_to_constants_v2(concrete, lower_control_flow=is_lowered).graph.as_graph_def()
    compiled = sureshot.compile(graph)
    for x in (floats(1, 1, 5), floats(3, 17, 5)):
        x[1:2, 9:] = 0
        (y,) = compiled.run({"x": x}).values()
        assert_same(y, model(x).numpy(), atol=1e-5)


def test_the_advice_for_saved_models_and_keras_files_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tf.keras.Sequential(
        [tf.keras.Input((5,)), tf.keras.layers.Dense(3), tf.keras.layers.LayerNormalization()]
    )
    model.export("FOLDER", verbose=False)
    model.save("model.keras")
    for path in ("FOLDER", "FOLDER/saved_model.pb", "model.keras"):
        with pytest.raises(sureshot.Error) as caught:
            sureshot.compile(path)
        exec("\n".join(line.strip() for line in str(caught.value).replace("FILE", path).splitlines()[1:]), {})
        compiled = sureshot.compile("frozen.pb")
        (y,) = compiled.run({compiled.info["inputs"][0]["name"]: floats(2, 5)}).values()
        assert_same(y, model(floats(2, 5)).numpy(), atol=1e-5)
