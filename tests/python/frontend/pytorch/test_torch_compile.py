"""torch.compile gives eager's answer, or a refusal."""

import copy
import math

import pytest

import sureshot
from helpers.torch_cases import attentions, close, masks, nn, small_network, torch


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def artifacts(tmp_path):
    return lambda: len(list(tmp_path.rglob("*.sshot")))


def compiled(function, **options):
    return torch.compile(function, backend="sureshot", **options)


@torch.no_grad()
def test_it_follows_shapes(artifacts):
    fast = compiled(module := small_network().eval())
    for batch in (2, 2, 3, 4, 5):
        close(fast(x := torch.randn(batch, 3, 8, 8)), module(x))
    assert artifacts() == 2


def test_resizes_take_ranges(artifacts):
    def function(x):
        resize = nn.functional.interpolate
        return resize(resize(x, scale_factor=2), size=(x.shape[2] + 3, 5), mode="bilinear")

    fast = compiled(function, dynamic=True)
    for side in (4, 6, 7):
        close(fast(x := torch.randn(1, 2, side, side + 5, requires_grad=True)), function(x))
    assert artifacts() == 1


@pytest.mark.parametrize("has_gradients", [False, True])
def test_a_write_to_a_view_after_a_break_reaches_its_base(has_gradients):
    layer = nn.Linear(4, 6).requires_grad_(has_gradients)

    def function(x):
        y = layer(x)
        of_result, of_input = y[1:, ::2], x[0]
        torch._dynamo.graph_break()
        of_result.mul_(2)
        of_input.add_(1)
        return y + x[:, :1]

    x, other = (x := torch.randn(3, 4)), x.clone()
    close(compiled(function)(x), function(other))
    close(x, other)


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_eagers_strides_and_aliases(dynamic):
    weight = nn.Parameter(torch.randn(4, 2), requires_grad=False)

    def function(x):
        y = x.permute(2, 0, 1) * 2
        views = y[1], y.split(2)[1], x.sum(0).expand(2, -1, -1), x[1:].mT, weight.t(), y.view(torch.int32)
        return y, *views, x.clone(), x.clone(), x.mT.contiguous(), y.as_strided((2, 2), (1, 3), 1) + 1

    def sharing(tensors):
        return [[torch._C._is_alias_of(a, b) for a in tensors] for b in tensors]

    fast = compiled(function, dynamic=dynamic)
    for rows in (3, 6) if dynamic else (3,):
        x = torch.randn(rows + 1, 4, 5)[1:].mT
        results, expected = fast(x), function(x)
        close(results, expected)
        assert [each.stride() for each in results] == [each.stride() for each in expected]
        assert sharing([x, weight, *results]) == sharing([x, weight, *expected])


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        self.register_buffer("cache", torch.zeros(8, 3))

    def forward(self, x, position):
        self.cache.index_copy_(0, position, self.norm(x.relu_()))
        return self.cache.sum(0)


@torch.no_grad()
def test_inputs_and_buffers_are_updated_in_place(artifacts):
    module, other = Cached(), Cached()
    fast = compiled(module)
    for position in torch.arange(8).view(4, 2):
        x, y = (x := torch.randn(2, 3)), x.clone()
        close(fast(x, position), other(y, position))
        close((x, module.state_dict()), (y, other.state_dict()))
    assert artifacts() == 1


def largest_output(folder):
    """Of the latest compile, in elements."""
    latest = max(folder.rglob("*.sshot"), key=lambda path: path.stat().st_mtime_ns)
    return max(math.prod(each["shape"]) for each in sureshot.load(latest).info["outputs"])


@torch.no_grad()
def test_only_the_written_part_of_a_cache_comes_back(tmp_path):
    def function(copied, put, sliced, stacked, x, position):
        before = copied.sum()
        copied.index_copy_(1, position, x + 1)
        put[:, position] = x * 2
        put.index_put_((position % 2, position), x[:, 0], accumulate=True)
        sliced[:, 3:5] = x.double()
        sliced[1, 7] += 1
        for layer in (0, 1):
            stacked[layer][:, position] = x + stacked.sum()
        return before, *(each.sum() for each in (copied, put, sliced, stacked))

    ours = [
        torch.randn(2, 50, 3),
        torch.randn(2, 3, 50).mT,
        torch.randn(3, 50, 3)[1:],
        torch.rand(2, 2, 50, 3),
    ]
    theirs = copy.deepcopy(ours)
    with torch._dynamo.config.patch(suppress_errors=True):  # which tries the model out, and must not write
        fast = compiled(function)
        for position in torch.tensor([[4, 9], [9, 48]]):
            x = torch.randn(2, 2, 3)
            close(fast(*ours, x, position), function(*theirs, x, position))
            close(ours, theirs)
    assert largest_output(tmp_path) == x.numel()


@torch.no_grad()
def test_caches_that_are_written_from_each_other():
    def function(a, b, position):
        a.index_copy_(0, position, b[:1])
        b.index_copy_(0, position - 1, a[2:3])
        a[2] = 5
        return a

    ours = [torch.randn(4, 3), torch.randn(4, 3), torch.tensor([1])]
    theirs = copy.deepcopy(ours)
    assert compiled(function)(*ours) is ours[0]
    function(*theirs)
    close(ours, theirs)


def test_generate_with_a_static_cache_compiles_for_the_prompt_and_for_a_token(artifacts, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.LlamaConfig(
        vocab_size=50, hidden_size=32, intermediate_size=16, num_hidden_layers=1, num_attention_heads=4,
        num_key_value_heads=2, initializer_range=0.3,
    )  # fmt: skip
    model, prompt = transformers.LlamaForCausalLM(config).eval(), torch.randint(3, 50, (1, 5))
    settings = {"min_new_tokens": 12, "max_new_tokens": 12, "do_sample": False, "pad_token_id": 0}
    settings |= {"output_logits": True, "return_dict_in_generate": True}
    expected = model.generate(prompt, **settings)
    model.forward = compiled(model.forward)
    result = model.generate(prompt, cache_implementation="static", **settings)
    close((result.sequences, result.logits), (expected.sequences, expected.logits))
    assert artifacts() == 2
    assert largest_output(tmp_path) == config.vocab_size


@torch.no_grad()
@pytest.mark.parametrize(
    ("taken", "refused"), [([(0, 4), (4, 0)], [(0, 2)]), ([(0, 2), (0, 2)], [(1, 3), (0, 4)])], ids=str
)
def test_a_written_input_must_overlap_the_others_as_it_did(taken, refused):
    def function(a, b):
        return a.add_(1) * b

    def call(function, starts):
        whole = torch.arange(8.0)
        return function(*(whole[start : start + 4] for start in starts)), whole

    fast = compiled(function)
    for starts in taken:
        close(call(fast, starts), call(function, starts))
    for starts in refused:
        with pytest.raises(sureshot.Error, match="shares memory"):
            call(fast, starts)


def test_a_reassigned_buffer_becomes_an_input(artifacts):
    class Summing(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(3))

        def forward(self, x):
            self.total = self.total + x
            return self.total * 2

    fast, other, kept = compiled(Summing()), Summing(), []
    for x in torch.randn(6, 3):
        kept.append(fast.total)
        close(fast(x), other(x))
    assert artifacts() <= 2


@pytest.mark.parametrize("made", ["plainly", "in inference mode", "by NumPy"])
def test_every_write_to_a_weight_is_seen(made, artifacts):
    with torch.inference_mode(made == "in inference mode"), torch.no_grad():
        module, x = nn.Linear(40, 50), torch.ones(2, 40)
        elements = module.weight.detach().numpy() if made == "by NumPy" else module.weight.data
        fast = compiled(module)
        for turn in range(6):
            close(fast(x), module(x))
            close(fast(x), module(x))
            elements[7, turn + 3] += 1
    assert artifacts() == 3


@torch.no_grad()
def test_graphs_that_share_a_weight_each_see_a_write():
    module, x = nn.Linear(3, 2), torch.ones(3)
    first, second = compiled(lambda x: module(x) + 1), compiled(lambda x: module(x) + 2)
    for _ in range(2):
        close((first(x), second(x)), (module(x) + 1, module(x) + 2))
        module.bias.data[1] += 1


@torch.no_grad()
def test_equal_layers_share_a_graph_and_keep_their_builds(artifacts):
    layers, x = [nn.Linear(3, 2) for _ in range(3)], torch.ones(3)
    fast = compiled(lambda layer, x: layer(x))
    for layer in layers * 2:
        close(fast(layer, x), layer(x))
    assert artifacts() == 3


def test_numbers_that_change_are_inputs(artifacts):
    def function(x, n, scale):
        return (
            (x * n + n // 3).clamp(max=n) * scale,
            x ** (n % 5),
            torch.full((2,), int(n / 2)),
            n + x.shape[0],
        )

    fast, x = compiled(function), torch.randn(4)
    for n, scale in ((2, 0.5), (3, 1.5), (0, 2.5), (1, -1.0), (-7, 0.1), (10**10, 3.0)):
        results = fast(x, n, scale)
        close(results, function(x, n, scale))
        assert type(results[-1]) is int
    assert artifacts() == 2


def test_an_int_that_decides_a_shape_is_a_dimension(artifacts):
    def function(x, n):
        return x[:n].sum(0) + x[n], x.roll(n, 0), torch.arange(n, n + 2)

    fast, x = compiled(function), torch.randn(40, 3)
    for n in (*range(2, 16), 1, 0, -3, -4, -5):
        close(fast(x, n), function(x, n))
    assert artifacts() <= 7


def test_an_int_that_the_exporter_must_know_is_built_in():
    def function(x, n):
        return nn.functional.hardtanh(x, -n, n)

    fast, x = compiled(function, dynamic=True), torch.randn(40) * 4
    for n in (2, 3, 2):
        close(fast(x, n), function(x, n))


def test_sizes_and_numbers_that_the_data_decides():
    def function(x):
        return x[x > 0] * 2, (x > 0).sum().item()

    fast = compiled(function, fullgraph=True)
    for x in torch.randn(2, 9):
        close(fast(x), function(x))


def test_attention_gives_zeros_for_masked_rows_and_passes_nan():
    inputs = masks()
    results, expected = compiled(attentions)(**inputs), attentions(**inputs)
    close(results, expected)
    assert not results[0][0, :, :2].any()


@torch.no_grad()
def test_pytorchs_own_attention_layers():
    attention = nn.MultiheadAttention(8, 2, batch_first=True).eval()
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    gelu_first = nn.TransformerEncoderLayer(8, 2, 16, 0.1, "gelu", batch_first=True, norm_first=True).eval()

    def function(x, memory, padding, future):
        return (
            attention(x, memory, memory, padding, need_weights=False)[0],
            attention(x, memory, memory, padding),
            layer(x, src_key_padding_mask=padding),
            gelu_first(x, future),
        )

    padding = torch.arange(4) < torch.tensor([[0], [2], [4]])
    inputs = torch.randn(3, 4, 8), torch.randn(3, 4, 8), padding, torch.ones(4, 4).triu(1).bool()
    close(compiled(function)(*inputs), function(*inputs))


@torch.no_grad()
def test_autocast():
    module, x = nn.Sequential(nn.Linear(8, 8), nn.ReLU()), torch.randn(4, 8)
    with torch.autocast("cpu"):
        torch.testing.assert_close(compiled(module)(x), module(x), atol=1e-2, rtol=1e-2)


def test_a_backward_pass_is_refused():
    y = compiled(nn.Linear(3, 2), mode="reduce-overhead")(torch.randn(4, 3))
    with pytest.raises(sureshot.Error, match="no gradients"):
        y.sum().backward()


@pytest.mark.parametrize(
    "function",
    [
        nn.Dropout(),
        lambda x: x + torch.rand_like(x),
        lambda x: nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5),
    ],
)
def test_random_numbers_are_refused(function):
    with pytest.raises(sureshot.Error, match="random"):
        compiled(function)(torch.randn(1, 1, 4, 3))


def test_suppress_errors_falls_back_on_eager(artifacts):
    def function(x):
        y = x.add_(1) * 2
        torch._dynamo.graph_break()
        return torch.linalg.inv(y)

    x, other = (x := torch.randn(3, 3)), copy.deepcopy(x)
    with torch._dynamo.config.patch(suppress_errors=True):
        close(compiled(function)(x), function(other))
    close(x, other)
    assert artifacts() == 1


def test_an_unknown_mode_is_refused():
    with pytest.raises(RuntimeError, match="there is no 'fastest'"):
        compiled(nn.ReLU(), mode="fastest")(torch.ones(3))
