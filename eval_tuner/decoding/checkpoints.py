"""What needs transformers: a seeded checkpoint, the float model's answers, and Whisper's input."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray


def write_qwen(folder: Path, tokenizer: Path) -> None:
    """Qwen3-1.7B with half of its layers, and seeded weights. The builder wants a tokenizer; any will do."""
    config = transformers.Qwen3Config(
        vocab_size=151936,
        hidden_size=2048,
        intermediate_size=6144,
        num_hidden_layers=14,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=128,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        bos_token_id=1,
        eos_token_id=2,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).requires_grad_(False)
    for weights in model.parameters():
        if weights.ndim == 1:  # a norm's start as ones, which a compiler could make use of
            weights.normal_(1, 0.1)
    model.save_pretrained(folder)
    for file in tokenizer.glob("tokenizer*.json"):
        shutil.copyfile(file, folder / file.name)


def write_answers(
    checkpoint: Path, text: Sequence[int], prompt: Sequence[int], count: int, path: Path
) -> None:
    """In fp32: the logits of each token of the text, and the greedy tokens that follow the prompt."""
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    with torch.inference_mode():
        logits = model(torch.tensor([text])).logits[0]
        ids = torch.tensor([prompt])
        whole = model.generate(
            ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=count
        )
    np.savez(path, logits=logits.numpy(), tokens=whole[0, len(prompt) :].numpy())


def write_features(sound: NDArray[np.float32], rate: int, path: Path) -> None:
    """Whisper's input for the first 30 s."""
    features = transformers.WhisperFeatureExtractor()(sound, sampling_rate=rate, return_tensors="np")
    np.save(path, features["input_features"])
