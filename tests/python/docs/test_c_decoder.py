"""The example that decodes with a state in C."""

import subprocess

import numpy as np

import sureshot
from helpers.control import model_of
from helpers.one_node import floats, i64
from helpers.places import BUILD, ROOT
from helpers.stateful import PAIRS, ByHand


def test_it_continues_a_prompt_as_onnx_runtime_does(tmp_path):
    model = model_of(
        """g (int64[1, seq] input_ids, int64[1, total] attention_mask, float[1, past, 8] "past.rows")
          => (float[1, seq, 50] logits, float[1, total, 8] "present.rows") {
        x = Gather(table, input_ids) "present.rows" = Concat <axis = 1> ("past.rows", x)
        seen = Cast <to = 1> (attention_mask) sum = MatMul(seen, "present.rows")
        mixed = Add(x, sum) turned = Sin(mixed) logits = MatMul(turned, head) }""",
        table=floats(50, 8), head=floats(8, 50),
    )  # fmt: skip
    reference, tokens, seen = ByHand(model, {"rows": np.zeros((1, 0, 8), np.float32)}), [3, 14, 15], 0
    for _ in range(12):
        feed = {"input_ids": i64([tokens[seen:]]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
        seen = len(tokens)
        tokens.append(int(reference.run(feed)["logits"][0, -1].argmax()))
    assert len(set(tokens)) > 6

    sureshot.compile(model, state=PAIRS).save(artifact := tmp_path / "model.sshot")
    flags = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lsureshot_runtime"]
    source, program = ROOT / "examples/c/generate.c", tmp_path / "generate"
    subprocess.run(["cc", "-Wall", "-Werror", source, "-o", program, *flags], check=True)
    printed = subprocess.check_output([program, artifact, "12", "3", "14", "15"], text=True)
    assert [int(word) for word in printed.split()] == tokens[3:]
