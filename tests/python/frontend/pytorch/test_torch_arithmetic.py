"""The arithmetic that PyTorch's exporter would get wrong, against eager at awkward values."""

import pytest

import sureshot
from helpers.torch_cases import nn, torch

SIZES = [0.0, 1e-7, 1e-3, 0.1, 0.9, 1, 3, 20, 200, 1e6, torch.inf]


def of_floats(a, b):
    line = a[:, 0]
    huge = line.double() ** 7
    return {
        "log1p": line.log1p(),
        "expm1": line.expm1(),
        "logsigmoid": nn.functional.logsigmoid(line),
        "sign": line.sign(),
        "infinities": torch.stack([huge.isinf(), huge.isposinf(), huge.isneginf(), huge.isfinite()]),
        "logcumsumexp": a.logcumsumexp(0),
        "logcumsumexp along the last axis": b.logcumsumexp(-1),
        "logaddexp": torch.logaddexp(a, b),
        "logaddexp2": torch.logaddexp2(a, 2 * b),
        "atan2": torch.atan2(a, b),
        "remainder": a % b,
        "remainder by a number": line % 0.1,
        "remainder of a number": 1 % line,
        "floor": a // b,
        "floor by a number": torch.div(line, 0.1, rounding_mode="floor"),
        "floor of a number": 1 // line,
        "trunc": torch.div(a, b, rounding_mode="trunc"),
    }


def of_integers(whole):
    return {
        "integers' floor": torch.div(whole, 3, rounding_mode="floor"),
        "integers' trunc": torch.div(whole, whole.flip(0) % 5 - 7, rounding_mode="trunc"),
        "integers' quotient": torch.div(whole, 3, rounding_mode=None),
        "integers by a float": whole % 100 // 0.5,
        "narrow integers": whole.to(torch.int8) // 3,
        "integers' sign": whole.sign(),
    }


def of_products(matrix):
    unread, batch = matrix * torch.nan, matrix.expand(2, 3, 3)
    return {
        "baddbmm": torch.baddbmm(unread, batch, batch, beta=0, alpha=0.5),
        "addbmm": torch.addbmm(unread, batch, batch, beta=0),
        "addmv": torch.addmv(unread[0], matrix, matrix[0], beta=0),
        "an addend": torch.baddbmm(matrix, batch, batch, beta=2),
    }


class Arithmetic(nn.Module):
    def forward(self, a, b, whole, matrix):
        return of_floats(a, b) | of_integers(whole) | of_products(matrix)


@pytest.mark.parametrize("way", ["sureshot.compile", "torch.compile"])
def test_it_is_eagers(way, tmp_path):
    line = torch.tensor([*(-size for size in reversed(SIZES)), *SIZES, torch.nan])
    a, b = (each.contiguous() for each in torch.meshgrid(line, line, indexing="ij"))
    whole = torch.tensor([-(2**40) - 1, -128, -7, 0, 7, 2**24 + 1, 2**53 + 5])
    inputs = {"a": a, "b": b, "whole": whole, "matrix": torch.arange(9.0).view(3, 3)}
    if way == "torch.compile":
        results = torch.compile(Arithmetic(), backend="sureshot", options={"cache_dir": tmp_path})(**inputs)
    else:
        results = sureshot.compile(Arithmetic(), example_inputs=inputs).run(inputs)
    results = {name: torch.as_tensor(result) for name, result in results.items()}
    for name, expected in Arithmetic()(**inputs).items():
        tolerances = {"rtol": 1e-5, "atol": 1e-30} if expected.is_floating_point() else {}
        torch.testing.assert_close({name: results[name]}, {name: expected}, equal_nan=True, **tolerances)
