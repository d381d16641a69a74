"""What a precision costs trained networks on real inputs, each by the measure that its users go by."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sureshot
from eval_tuner.checking.accuracy import relative_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.narrow.samples import paragraphs, photographs
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.zoo.entries import hub_entry
from scripting.extras import require

TOKENS = 128  # as the networks are exported
SENTENCES = 48
PASSAGES = 4

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Cost:
    network: str
    measure: str
    value: float
    samples: str


def cosine(ours: Array, theirs: Array) -> float:
    return float(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs))


def divergences(ours: Array, theirs: Array) -> Array:
    """For each row of logits, the KL divergence of our distribution from theirs, in nats."""
    ours, theirs = (each - np.logaddexp.reduce(each, axis=-1, keepdims=True) for each in (ours, theirs))
    return np.asarray((np.exp(theirs) * (theirs - ours)).sum(axis=-1))


def _answers(workload: Workload, precision: str, samples: Sequence[Tensors]) -> Iterator[tuple[Array, Array]]:
    """For each batch of one, our first output and that of the float model."""
    model = sureshot.compile(workload.path, dims=workload.dims, precision=precision)
    reference = Reference(workload.path, threads=0)
    for inputs in samples:
        name, theirs = next(iter(reference.run(inputs).items()))
        yield model.run(inputs)[name][0].astype(np.float64), theirs[0].astype(np.float64)


def _tokenized(repository: str, texts: Sequence[str]) -> list[Tensors]:
    require("hub", "huggingface_hub")
    require("torch", "tokenizers")
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.enable_truncation(TOKENS)
    return [
        {"input_ids": np.array([each.ids]), "attention_mask": np.array([each.attention_mask])}
        for each in tokenizer.encode_batch(texts)
    ]


def _exported(name: str) -> Workload:
    return Workload(name, hub_entry(name, "torchscript").fetch()[0])


def _minilm(precision: str) -> Cost:
    """A sentence's embedding is the mean of its tokens' states."""
    sentences = [paragraph.split(". ")[0] for paragraph in paragraphs(SENTENCES, fewest_words=12)]
    samples = [
        each | {"token_type_ids": np.zeros_like(each["input_ids"])}
        for each in _tokenized("Xenova/all-MiniLM-L6-v2", sentences)
    ]
    answers = _answers(find_workload("minilm"), precision, samples)
    masks: list[Any] = [each["attention_mask"][0] for each in samples]
    least = np.min(
        [cosine(mask @ ours, mask @ theirs) for mask, (ours, theirs) in zip(masks, answers, strict=True)]
    )
    return Cost("minilm", "least cosine", float(least), f"{len(samples)} sentences")


def _smollm(precision: str) -> Cost:
    samples = _tokenized("HuggingFaceTB/SmolLM2-135M", paragraphs(PASSAGES, fewest_words=TOKENS * 3 // 4))
    answers = _answers(_exported("smollm2-135m"), precision, samples)
    by_token = np.concatenate(
        [
            divergences(*pair)[each["attention_mask"][0] == 1]
            for each, pair in zip(samples, answers, strict=True)
        ]
    )
    return Cost("smollm2-135m", "mean KL divergence", float(by_token.mean()), f"{len(by_token)} tokens")


def _resnet(precision: str) -> Cost:
    answers = list(_answers(_exported("timm-resnet-50"), precision, [{"x": x} for x in photographs()]))
    same = sum(ours.argmax() == theirs.argmax() for ours, theirs in answers)
    return Cost(
        "timm-resnet-50",
        "largest relative L2 error",
        max(relative_error(*pair) for pair in answers),
        f"{len(answers)} photographs, of which {same} keep their class",
    )


#: Each is given the precision.
COSTS: dict[str, Callable[[str], Cost]] = {
    "minilm": _minilm,
    "smollm2-135m": _smollm,
    "timm-resnet-50": _resnet,
}
