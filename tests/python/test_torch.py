"""PyTorch's modules, and torch.compile."""

import numpy as np
import pytest

import sureshot

REASON = "PyTorch or its exporter is not installed; see tools/requirements/torch.txt and exporters.txt"
torch = pytest.importorskip("torch", reason=REASON)
pytest.importorskip("onnxscript", reason=REASON)
nn = torch.nn


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    torch.compiler.reset()


def close(actual, expected):
    torch.testing.assert_close(torch.as_tensor(actual), expected, atol=1e-5, rtol=1e-4)


def small_network():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(288, 5)
    return nn.Sequential(*layers)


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


def test_torch_compile_follows_shapes_and_weights(monkeypatch):
    from sureshot import _dynamo

    exports, export = [], _dynamo.export
    monkeypatch.setattr(_dynamo, "export", lambda *args: exports.append(export(*args)))
    module = small_network().eval()
    compiled = torch.compile(module, backend="sureshot")
    with torch.no_grad():
        for batch in (2, 2, 3, 4, 5, 12):
            close(compiled(x := torch.randn(batch, 3, 8, 8)), module(x))
        assert len(exports) == 2
        module[0].weight[0, 0, 1, 1] += 1
        close(compiled(x), module(x))
        module[1].running_mean.data += 1
        close(compiled(x), module(x))


def test_torch_compile_with_breaks_numbers_and_gradients():
    def function(x, n, scale):
        y = torch.sin(x) * n * scale
        torch._dynamo.graph_break()
        return y.reshape(y.shape[0] * 2, -1) + 1, y.shape[0] + 1

    compiled = torch.compile(function, backend="sureshot")
    for rows, n, scale in ((2, 2, 0.5), (3, 3, 1.5), (5, 7, 2.5)):
        (result, size), (expected, _) = compiled(x := torch.randn(rows, 4), n, scale), function(x, n, scale)
        close(result, expected)
        assert (type(size), size) == (int, rows + 1)

    y = torch.compile(nn.Linear(3, 2), backend="sureshot")(torch.randn(4, 3))
    with pytest.raises(sureshot.Error, match="no gradients"):
        y.sum().backward()


@pytest.mark.parametrize("module", [nn.BatchNorm1d(3), nn.ReLU(inplace=True), nn.Dropout()])
def test_torch_compile_refuses_training_and_changes_to_its_inputs(module):
    with pytest.raises(sureshot.Error):
        torch.compile(lambda x: module(x) * 2, backend="sureshot")(torch.randn(4, 3))
