"""PyTorch's modules, through sureshot.compile."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest

import sureshot
from helpers.torch_cases import attentions, close, masks, nn, small_network, torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 8)

    def forward(self, ids, mask, scale=1.0):
        states = self.table(ids) * mask[..., None] * scale
        return {"states": states, "extremes": (states.amin(1), states.amax(1))}


def test_a_module_compiles_as_in_eval_and_is_left_as_it_was():
    module, x = small_network(), torch.randn(2, 3, 8, 8, requires_grad=True)
    module[1].running_mean += 1
    results = sureshot.compile(module, example_inputs=x).run({"input": x})
    assert module.training
    assert module[1].training
    close(results["output"], module.eval()(x))
    assert torch.from_dlpack(results["output"]).data_ptr() == results["output"].ctypes.data


def test_ranges_names_and_constant_arguments():
    module, one = Scorer(), torch.ones(1, 4)
    ranges = dict.fromkeys(["ids", "mask"], ((1, 4), (1, 30)))
    model = sureshot.compile(module, example_inputs=(one.long(), one, 3.0), shapes=ranges)
    for shape in ((1, 1), (3, 17)):
        ids, mask = torch.randint(50, shape), torch.rand(shape)
        results, expected = model.run({"ids": ids, "mask": mask}), module(ids, mask, 3.0)
        assert list(results) == ["states", "extremes_0", "extremes_1"]
        close(results["states"], expected["states"])
        close(results["extremes_1"], expected["extremes"][1])


def test_a_branch_on_a_size_is_refused_for_a_range():
    class Branching(nn.Module):
        def forward(self, x):
            return x + 1 if x.shape[0] > 4 else x - 1

    with pytest.raises(sureshot.Error, match="cannot export"):
        sureshot.compile(Branching(), example_inputs=torch.ones(3), shapes={"x": [(1, 9)]})
    with pytest.raises(sureshot.Error, match="example_inputs="):
        sureshot.compile(Branching())


def test_bfloat16_goes_in():
    model = sureshot.compile(nn.ReLU(), example_inputs=(x := torch.randn(5).bfloat16()))
    np.testing.assert_array_equal(model.run({"input": x})["output"].astype("float32"), x.relu().float())


class Calling(nn.Module):
    """Its `forward` is the function, which may use any of these attributes."""

    def __init__(self, function):
        super().__init__()
        self.function, self.h, self.last, self.count, self.log = function, torch.ones(3), None, 0, []
        self.inner = SimpleNamespace(h=torch.ones(3))
        self.register_buffer("buffer", torch.ones(3))

    def forward(self, x):
        return self.function(self, x)

    def state(self):
        tensors = [each.tolist() for each in (self.h, self.inner.h, self.buffer)]
        return copy.deepcopy((tensors, self.last, self.count, self.log, self.training, sorted(vars(self))))


def reassigns(self, x):
    self.h = self.h + x
    return self.h


def reassigns_a_buffer(self, x):
    self.buffer = self.buffer + x
    return self.buffer


def reassigns_within_an_object(self, x):
    self.inner.h = self.inner.h + x
    return self.inner.h


def reassigns_data(self, x):
    self.h.data = self.h + x
    return self.h * 2


def writes_in_place(self, x):
    return self.h[1:].add_(1).sum() + x


def writes_its_input(self, x):
    return x.add_(1) * 2


def updates_statistics(self, x):
    return nn.functional.batch_norm(x.expand(2, 3), self.buffer, self.h, training=True)


def keeps_its_first_input(self, x):
    self.last = x if self.last is None else self.last
    return x - self.last


def keeps_its_last_input(self, x):
    last, self.previous = getattr(self, "previous", x), x
    return x - last


def warms_up(self, x):
    self.count += 1
    return x * 2 if self.count > 100 else x


def delays(self, x):
    self.log.append(x)
    return self.log[-20] if len(self.log) >= 20 else x * 0


@pytest.mark.parametrize(
    "function",
    [
        reassigns,
        reassigns_a_buffer,
        reassigns_within_an_object,
        reassigns_data,
        writes_in_place,
        writes_its_input,
        updates_statistics,
        keeps_its_first_input,
        keeps_its_last_input,
        warms_up,
        delays,
    ],
)
def test_a_state_is_refused_and_left_as_it_was(function):
    module, x = Calling(function), torch.zeros(3)
    before = module.state()
    with pytest.raises(sureshot.Error, match="changes its inputs or its state"):
        sureshot.compile(module, example_inputs=x)
    assert module.state() == before
    assert not x.any()


def test_tables_counts_and_logs_are_no_state():
    def function(self, x):
        if self.last is None:
            self.last = torch.tensor([1.0, 2.0, 3.0]).mul_(2)
        self.count += 1
        self.h = (x * self.last).relu_()
        self.log.append(self.h)
        return self.h

    module, x = Calling(function), torch.randn(3)
    before = module.state()
    model = sureshot.compile(module, example_inputs=torch.zeros(3))
    assert module.state() == before
    close(model.run({"x": x})["output"], module(x))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda _, x: nn.functional.dropout(x, training=True), "random"),
        (lambda _, x: (x + 1)[1:].as_strided((2,), (1,)), "as_strided"),
        (lambda _, x: nn.functional.avg_pool2d(x.expand(1, 3, 3), 2, divisor_override=3), "divisor_override"),
        (lambda _, x: x.scatter_reduce(0, x.long(), x, "mean"), "mean"),
    ],
)
def test_what_the_exporter_would_get_wrong_is_refused(function, message):
    x, before = torch.ones(3), torch.get_rng_state()
    with pytest.raises(sureshot.Error, match=message):
        sureshot.compile(Calling(function), example_inputs=x)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_quotient_of_sizes_rounds_down():
    module = Calling(lambda _, x: x * ((5 - x.shape[0]) // 2))
    model = sureshot.compile(module, example_inputs=torch.ones(3), shapes={"x": [(1, 9)]})
    for x in map(torch.ones, (2, 8)):
        close(model.run({"x": x})["output"], module(x))


def test_attention_gives_zeros_for_masked_rows_and_passes_nan(build):
    class Attentions(nn.Module):
        def forward(self, q, k, v, allowed, bias):
            return attentions(q, k, v, allowed, bias)

    inputs = masks()
    model = build(Attentions(), example_inputs=inputs)
    for result, expected in zip(model.run(inputs).values(), attentions(**inputs), strict=True):
        close(result, expected)


def test_masked_attention_is_still_one_kernel():
    class Attention(nn.Module):
        def forward(self, q, k, allowed):
            return nn.functional.scaled_dot_product_attention(q, k, k, allowed, enable_gqa=True)

    inputs = {"q": torch.randn(1, 4, 300, 16), "k": torch.randn(1, 2, 330, 16)}
    inputs["allowed"] = torch.ones(300, 330, dtype=torch.bool).tril(-10)
    model = sureshot.compile(Attention(), example_inputs=inputs)
    assert any("attention" in kernel["schedule"]["sketch"] for kernel in model.info["kernels"])
    close(model.run(inputs)["output"], Attention()(**inputs))
