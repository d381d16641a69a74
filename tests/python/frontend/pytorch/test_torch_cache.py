"""With a filled cache, `torch.compile` exports nothing; and it never takes another graph's model."""

import pytest

import sureshot
from helpers.torch_cases import nn, torch


@pytest.fixture
def exports_of(tmp_path, monkeypatch):
    """Compiles as a new process would, checks the calls against eager, and counts the exports."""
    from sureshot._torch import build

    exports, export = [], build.export
    monkeypatch.setattr(build, "export", lambda *arguments: exports.append(None) or export(*arguments))

    def count(function, *calls, **keywords):
        torch.compiler.reset()
        exports.clear()
        compiled = torch.compile(function, backend="sureshot", options={"cache_dir": tmp_path}, **keywords)
        with torch.no_grad():
            for x in calls:
                torch.testing.assert_close(compiled(x), function(x))
        return len(exports)

    return count


def test_other_weights_are_exported_and_the_same_are_not(exports_of):
    layer, x = nn.Linear(8, 4), torch.randn(3, 8)
    assert [exports_of(layer, x), exports_of(layer, x)] == [1, 0]
    layer.weight.data[0, 0] += 1
    assert exports_of(layer, x) == 1


def test_numbers_and_constants_in_the_graph_count(exports_of):
    x = torch.randn(3)
    assert exports_of(lambda x: x * 2.0 + torch.tensor([1.0, 2, 3]), x) == 1
    assert exports_of(lambda x: x * 2.5 + torch.tensor([1.0, 2, 3]), x) == 1
    assert exports_of(lambda x: x * 2.0 + torch.tensor([1.0, 2, 4]), x) == 1
    assert exports_of(lambda x: x * 2.0 + torch.tensor([1.0, 2, 3]), x) == 0


def test_open_sizes_are_served_from_another_first_call(exports_of):
    layer = nn.Linear(8, 4)
    assert exports_of(layer, torch.randn(3, 8), dynamic=True) == 1
    assert exports_of(layer, torch.randn(5, 8), torch.randn(11, 8), dynamic=True) == 0


def test_a_call_that_the_cached_model_refuses_gets_the_same_error(exports_of):
    table = nn.Embedding(4, 2)
    assert exports_of(table, torch.tensor([3])) == 1
    with pytest.raises(sureshot.Error, match="out of range"):
        exports_of(table, torch.tensor([4]))
