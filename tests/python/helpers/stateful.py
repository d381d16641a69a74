"""Small models with a state, and ONNX Runtime fed by hand as their reference."""

import numpy as np
import onnxruntime

from helpers.control import model_of
from helpers.one_node import assert_same, floats, i64

#: Every model here names its pairs so.
PAIRS = {"present.*": "past.*"}
WORDS = 11


def decoder():
    """Its caches grow by Concat. A wrong `picks` fails a run after they have been written."""
    return model_of(
        """g (int64[batch, seq] ids, float[batch, 2, past, 4] "past.key", int64[batch, total] mask,
              float[batch, 2, past, 4] "past.value", int64[3] picks)
          => (float[batch, 2, total, 4] "present.key", float[batch, seq, 3] logits,
              float[batch, 2, total, 4] "present.value") {
        x = Gather(table, ids)
        q = Transpose <perm = [0, 2, 1, 3]> (x) k = MatMul(q, wk) v = MatMul(q, wv)
        "present.key" = Concat <axis = 2> ("past.key", k)
        "present.value" = Concat <axis = 2> ("past.value", v)
        keys = Transpose <perm = [0, 1, 3, 2]> ("present.key")
        seen = Cast <to = 1> (mask) bias = Log(seen) wide = Unsqueeze(bias, middle)
        s = MatMul(q, keys) masked = Add(s, wide) p = Softmax(masked) o = MatMul(p, "present.value")
        mixed = ReduceSum <keepdims = 0> (o, axis1) all = MatMul(mixed, head)
        logits = Gather <axis = 2> (all, picks) }""",
        table=floats(WORDS, 2, 4), wk=floats(4, 4), wv=floats(2, 4, 4), head=floats(4, WORDS),
        middle=i64([1, 2]),
    )  # fmt: skip


def tokens(past, count, batch=1, seed=0):
    """A feed for `decoder`."""
    ids = np.random.default_rng([past, count, seed]).integers(WORDS, size=(batch, count))
    return {"ids": ids, "mask": np.ones((batch, past + count), np.int64), "picks": i64([0, 5, 7])}


def empty_caches(batch=1):
    return dict.fromkeys(["key", "value"], np.zeros((batch, 2, 0, 4), np.float32))


def static_cache():
    """TensorScatter writes `x` at the rows from `at` on. A wrong `picks` fails a run after that."""
    return model_of(
        """g (float[2, 2, 8, 4] "past.key", float[2, 2, seq, 4] x, int64[2] at, int64[2] picks)
          => (float[2, 2, 2, 8] y, float[2, 2, 8, 4] "present.key") {
        "present.key" = TensorScatter <axis = 2> ("past.key", x, at)
        keys = Transpose <perm = [0, 1, 3, 2]> ("present.key") s = MatMul(w, keys)
        y = Gather <axis = 2> (s, picks) }""",
        opset=24, w=floats(5, 4),
    )  # fmt: skip


def recurrent():
    """As in Silero's detector, an LSTM's two states are one tensor."""
    return model_of(
        """g (float[frames, batch, 3] x, float[2, batch, 4] "past.lstm") => (y, "present.lstm") {
        h, c = Split <axis = 0, num_outputs = 2> ("past.lstm")
        y, next_h, next_c = LSTM <hidden_size = 4> (x, w, r, "", "", h, c)
        "present.lstm" = Concat <axis = 0> (next_h, next_c) }""",
        w=floats(1, 16, 3), r=floats(1, 16, 4),
    )  # fmt: skip


def two_caches():
    """As in Whisper's decoder, the first run makes the encoder's cache, and later ones give it empty."""
    return model_of(
        """g (float[1, 2, seq, 4] x, float[1, 2, frames, 4] heard, bool[1] later,
              float[1, 2, past, 4] "past.own", float[1, 2, kept, 4] "past.encoder")
          => (y, "present.own", "present.encoder") {
        y, "present.own", "present.encoder" = If(later) <
          then_branch = a () => (y1, own1, none) {
            k1 = MatMul(x, w) own1 = Concat <axis = 2> ("past.own", k1) none = Identity(nothing)
            m1 = ReduceSum(own1, axis2) e1 = ReduceMax("past.encoder", axis2)
            s1 = Add(m1, e1) y1 = Mul(x, s1) },
          else_branch = b () => (y2, own2, encoder) {
            own2 = MatMul(x, w) encoder = MatMul(heard, w)
            m2 = ReduceSum(own2, axis2) e2 = ReduceMax(encoder, axis2)
            s2 = Add(m2, e2) y2 = Mul(x, s2) }> }""",
        w=floats(4, 4), axis2=i64([2]), nothing=np.zeros((0, 2, 1, 4), np.float32),
    )  # fmt: skip


class ByHand:
    """ONNX Runtime, with the loop that its callers write. `past` is keyed by what the * stands for."""

    def __init__(self, model, past):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.past = dict(past)

    def run(self, feed):
        names = [each.name for each in self.session.get_outputs()]
        given = feed | {f"past.{name}": tensor for name, tensor in self.past.items()}
        results = dict(zip(names, self.session.run(None, given), strict=True))
        present = {name: results.pop(f"present.{name}") for name in self.past}
        self.past |= {name: tensor for name, tensor in present.items() if tensor.size > 0}
        return results

    def truncate(self, length, names=None):
        self.past |= {name: self.past[name][:, :, :length].copy() for name in names or self.past}

    def check(self, model, state, feed):
        results, expected = model.run(feed, state=state), self.run(feed)
        assert list(results) == list(expected)
        for name, result in results.items():
            assert_same(result, expected[name], rtol=1e-4, atol=1e-4)
