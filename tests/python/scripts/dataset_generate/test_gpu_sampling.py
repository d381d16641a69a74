"""Sampling for a GPU, in the emulator: every sketch is timed, and its timings turn it on."""

import dataclasses
import itertools
from collections import Counter, defaultdict

import onnx
import pytest

import sureshot
from dataset_generate import sampler
from dataset_generate.layers.distribution import read_prior
from dataset_generate.layers.drawing import draw_kernels
from dataset_generate.layers.files import QUANTIZED_PRIOR, SHIPPED_PRIOR, write_networks
from helpers.cuda import needs_nvrtc
from helpers.networks import parsed
from helpers.scripts import script, write_records
from scripting.duels import numbers_of
from sureshot import tuner
from sureshot.tuner._kernel import describe_target
from sureshot.tuner._layer import layers_of

GPU = "cuda:sm_90"
UNTIMED = {"cuda_mma", "cuda_matvec", "cuda_mma_attention", "cuda_decode_attention"}
NETWORK = """g (float[2, 40, 16] q, float[2, 16, 40] k, float[2, 40, 16] v, float[2, 96] x, float[24, 96] z)
    => (float[2, 40, 16] mixed, float[2, 40] few, float[24, 40] many) {
    scores = MatMul (q, k)
    shares = Softmax (scores)
    mixed = MatMul (shares, v)
    few = MatMul (x, narrow)
    many = MatMul (z, wide)
}"""


def drawn(prior, precisions):
    """Each kernel's sketches."""
    sketches = defaultdict(list)
    for job in itertools.islice(draw_kernels(read_prior([prior], "cuda"), 0, GPU, precisions), 350):
        sketches[job.kernel] += job.kernel.sketches
    sketches.popitem()  # it may lack its last ones
    return sketches


def test_the_prior_gives_each_new_sketch_in_each_type_beside_the_old_one():
    kernels = drawn(SHIPPED_PRIOR, ["fp32", "tf32", "fp16", "bf16", "int8"])
    kinds = {(sketch, numbers_of(kernel)) for kernel, sketches in kernels.items() for sketch in sketches}
    assert kinds >= {("cuda_mma", numbers) for numbers in ("fp16", "bf16", "tf32", "integers")}
    assert kinds >= {("cuda_matvec", "fp32"), ("cuda_attention", "fp32"), ("cuda_mma_attention", "fp16")}
    assert all("cuda_mma" in sketches for sketches in kernels.values() if "cuda_tensor" in sketches)
    counts = Counter(sketch for sketches in kernels.values() for sketch in sketches)
    assert min(counts[sketch] for sketch in UNTIMED) >= 10


def test_the_quantised_prior_gives_sums_of_two_levels():
    """No older sketch takes them."""
    kinds = Counter(tuple(sketches) for sketches in drawn(QUANTIZED_PRIOR, ["int8"]).values())
    assert min(kinds["cuda_mma", "cuda_matvec"], kinds["cuda_contraction", "cuda_mma"]) >= 8


@needs_nvrtc
@pytest.mark.filterwarnings("ignore:the predictor was not trained")  # on the other sketches
def test_sampled_timings_turn_the_new_sketches_on(tmp_path, monkeypatch):
    onnx.save(parsed(NETWORK, narrow=(96, 40), wide=(96, 40)), model := tmp_path / "net.onnx")

    def picks(output, **options):
        compiled = sureshot.compile(model, target=GPU, precision="fp16", outputs=[output], **options)
        return {launch["schedule"]["sketch"] for launch in compiled.info["kernels"]}

    # One kernel with three sketches and one with two, each from a prior of its own.
    layers = {layer.survey(describe_target(GPU))[0]: layer for layer in layers_of(model)}
    monkeypatch.setattr(sampler, "SHIPPED_PRIOR", prior := tmp_path / "prior")
    for seed, (kind, timings) in enumerate({"cuda_matvec": 5, "cuda_attention": 3}.items()):
        write_networks(prior, {"net": Counter([layers[kind]])})
        flags = {"p": True, "e": False, "target": GPU, "save": tmp_path / "rehearsed", "seed": seed}
        flags |= {"batch": 1, "layout": "NCHW", "precision": ["fp16"], "quantized": False, "prior": [prior]}
        flags |= {"n_trial": 2, "timings": timings, "emulate": True}
        sampler.sample(sampler.Settings(**flags, minutes=None, ray=None, model_path=None))
    rehearsed = tuner.read_records(tmp_path / "rehearsed")
    assert [record.failure for record in rehearsed if record.failure] == []

    # The same records, as a GPU would have given them on which the new sketches are faster.
    def as_real(record):
        (estimate,) = tuner.predict(record.kernel, [record.schedule], tuner.ESTIMATE)
        factor = 0.1 if record.schedule.sketch in UNTIMED else 10
        return dataclasses.replace(record, us=factor * estimate, emulated=False)

    repeats = 20  # trees learn nothing from two records
    write_records(real := tmp_path / "real.jsonl", repeats * [as_real(record) for record in rehearsed])
    flags = ["--target", "cuda", "--no_scores", "--dataset_dir", real, "-o", tmp_path / "mine"]
    training = script("train_model/train.py", *flags)
    assert training.returncode == 0, training.stderr
    duels = {tuple(line.replace("|", " ").split()[:3]) for line in training.stdout.splitlines()}
    assert duels >= {("cuda_mma", "cuda_tensor", "fp16"), ("cuda_mma_attention", "cuda_attention", "fp16")}

    assert picks("many") == picks("few") == {"cuda_tensor"}
    assert picks("mixed") == {"cuda_tensor", "cuda_row"}
    assert picks("many", predictor=tmp_path / "mine") == {"cuda_mma"}
    assert picks("few", predictor=tmp_path / "mine") in ({"cuda_mma"}, {"cuda_matvec"})
    assert picks("mixed", predictor=tmp_path / "mine") == {"cuda_mma_attention"}
