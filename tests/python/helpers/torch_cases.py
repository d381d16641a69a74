"""What the tests of PyTorch's modules and of torch.compile share."""

import pytest

REASON = "PyTorch or its exporter is not installed; `./dev test` installs them"
torch = pytest.importorskip("torch", reason=REASON)
pytest.importorskip("onnxscript", reason=REASON)
nn = torch.nn


def close(actual, expected):
    actual = torch.as_tensor(actual) if torch.is_tensor(expected) else actual
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4, equal_nan=True)


def small_network():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(288, 5)
    return nn.Sequential(*layers)


def masks():
    """Two queries have no key to attend to, and another key holds a NaN."""
    q, k, v = torch.randn(2, 4, 5, 8), torch.randn(2, 4, 7, 8), torch.randn(2, 4, 7, 8)
    k[1, 1, 0, 0] = torch.nan
    allowed = torch.rand(2, 1, 5, 7) > 0.3
    allowed[0, 0, :2], allowed[1, 0, :, :2] = False, True
    bias = torch.randn(2, 1, 5, 7).masked_fill(~allowed, -torch.inf)
    return {"q": q, "k": k, "v": v, "allowed": allowed, "bias": bias}


def attentions(q, k, v, allowed, bias):
    attend = nn.functional.scaled_dot_product_attention
    return (
        attend(q, k, v, allowed),
        attend(q, k, v, bias, scale=-0.5),
        attend(q, k, v, bias.clamp(min=torch.finfo(bias.dtype).min)),
        attend(q[:1], k[:1], v[:1], is_causal=True),
        attend(q, k[:, :2], v[:, :2], allowed, enable_gqa=True),
        attend(q[0], k[0], v[0, ..., :3], allowed[0, 0]),
    )
