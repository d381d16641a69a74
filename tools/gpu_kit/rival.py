"""PyTorch in a contest. It compiles beside the others, and does all its own benchmarking in its turn."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch._dynamo.callback import CallbackArgs, CallbackTrigger, on_compile_end
from torch._inductor import config

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.pytorch import as_arguments
from eval_tuner.synthetic import decoder
from tools.gpu_kit.modules import build
from tools.gpu_kit.samples import Sample
from tools.gpu_kit.specimens import DECODERS
from tools.gpu_kit.static_decoder import Decoding, StaticDecoder
from tools.gpu_kit.stopwatch import Stopwatch

Facts = dict[str, Any]  # for the journal

TYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


class _Converting(nn.Module):
    """Takes and gives dense float32, as an artifact does. It converts on the GPU, which can be fused."""

    def __init__(self, inner: nn.Module, dtype: torch.dtype, layout: torch.memory_format) -> None:
        super().__init__()
        self.inner, self.dtype, self.layout = inner.to(dtype=dtype, memory_format=layout), dtype, layout

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        results = self.inner(
            *(x.to(self.dtype, memory_format=self.layout) if x.is_floating_point() else x for x in inputs)
        )
        return [y.float().contiguous() for y in (results if isinstance(results, tuple) else [results])]


class _Call:
    """As c_api.Call: with the copies, tensors go from and to pageable arrays that exist already."""

    def __init__(
        self,
        module: Callable[..., list[torch.Tensor]],
        arguments: Sequence[torch.Tensor],
        sample: Sample,
        on_gpu: bool,
    ) -> None:
        self._module, self._arguments = module, arguments
        self._inputs = as_arguments(sample.inputs)
        self._outputs = {name: torch.empty(x.shape) for name, x in sample.expected.items()}
        self._results: list[torch.Tensor] = []
        self._synchronize = torch.get_device_module(arguments[0].device).synchronize
        self._upload()
        self.run = self._run_on_gpu if on_gpu else self._run_with_copies

    def _run_on_gpu(self) -> None:
        self._results = self._module(*self._arguments)
        self._synchronize()

    def _run_with_copies(self) -> None:
        self._upload()
        self._results = self._module(*self._arguments)
        self._download()

    def _upload(self) -> None:
        for argument, x in zip(self._arguments, self._inputs, strict=True):
            argument.copy_(x, non_blocking=True)

    def _download(self) -> None:
        """It waits for the GPU."""
        for output, result in zip(self._outputs.values(), self._results, strict=True):
            output.copy_(result)

    def take_results(self) -> Tensors:
        self._download()
        self._results = []
        return {name: output.numpy().copy() for name, output in self._outputs.items()}


def _convolves(module: nn.Module) -> bool:
    return any(isinstance(layer, nn.Conv2d) for layer in module.modules())


def _compiled(
    eager: nn.Module, arguments: Sequence[torch.Tensor], is_tuned: bool, stopwatch: Stopwatch, facts: Facts
) -> nn.Module:
    """The first call compiles, and then times Triton's candidates. Our turn must begin between the two."""

    def note(event: CallbackArgs) -> None:
        if event.callback_trigger is CallbackTrigger.CUDAGRAPH_RECORDING:
            facts["cuda_graphs"] += 1
        elif event.callback_trigger is CallbackTrigger.DYNAMO:
            stopwatch.wait_for_turn()
            if _convolves(eager):  # cuDNN picks now, or its trials' memory would stay in the graph's pool
                eager(*arguments)

    facts["cuda_graphs"] = 0  # PyTorch may do without them, and not say so
    on_compile_end(note)
    config.freezing = config.layout_optimization = is_tuned
    if not is_tuned:  # a graph then reads its inputs in place; but freezing would take them for weights
        for argument in arguments:
            torch._dynamo.mark_static_address(argument)
    module = torch.compile(eager, mode="reduce-overhead", fullgraph=True)
    module(*arguments)
    return module


def _time_network(stopwatch: Stopwatch, device: str, facts: Facts) -> dict[str, Any]:
    orders = stopwatch.orders
    network, is_tuned = build(orders["name"]), orders["setup"] == "tuned"
    for part in network.module.children():
        if hasattr(part, "set_attn_implementation"):  # the export spells attention out; users get it fused
            part.set_attn_implementation("sdpa")
    layout = torch.channels_last if is_tuned and _convolves(network.module) else torch.preserve_format
    module = _Converting(network.module, TYPES[orders["precision"]], layout).to(device)
    with torch.inference_mode():
        arguments = [x.to(device) for x in as_arguments(network.sample(1, 0))]
        if orders["engine"] == "compiled":
            module = _compiled(module, arguments, is_tuned, stopwatch, facts)
        outcome = stopwatch.measure(partial(_Call, module, arguments))
        torch.cuda.empty_cache()  # of what the trials have left
        module(*arguments)  # takes the activations' memory again, which counts as our arena does
    return outcome


def _time_decoder(stopwatch: Stopwatch, device: str, facts: Facts) -> dict[str, Any]:
    """Only the step of one token is compiled; the prompt is not timed."""
    orders = stopwatch.orders
    specimen = DECODERS[orders["name"]]
    with tempfile.TemporaryDirectory() as folder:  # the export may not be there yet
        decoder.write(specimen.shape, path := Path(folder) / "model.onnx")
        step = eager = StaticDecoder(specimen, path).to(device, TYPES[orders["precision"]])
    arguments = [torch.zeros(sizes, dtype=torch.int64, device=device) for sizes in ((1, 1), (1,))]
    with torch.inference_mode():
        if orders["engine"] == "compiled":
            step = _compiled(eager, arguments, False, stopwatch, facts)
        return stopwatch.measure(partial(Decoding, eager, step, arguments))


def main() -> None:
    stopwatch = Stopwatch()
    orders = stopwatch.orders
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = orders["precision"] == "tf32"
    torch.backends.cudnn.benchmark = True
    facts: Facts = {"torch": str(torch.__version__)}
    time = _time_decoder if orders["name"] in DECODERS else _time_network
    outcome = time(stopwatch, "cpu" if orders["emulate"] else "cuda", facts)
    stopwatch.report(outcome | facts)


if __name__ == "__main__":
    main()
