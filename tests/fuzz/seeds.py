"""seeds.py FOLDER: writes a corpus for each reader. The models are those that our own tests compile."""

import hashlib
import io
import json
import lzma
import sys
from pathlib import Path

import numpy as np
import pytest

import sureshot
from sureshot import _child, _native

ROOT = Path(__file__).resolve().parents[2]
TESTS = """compiler/passes/test_rewrites.py compiler/rounding/test_numbers.py frontend/tensorflow
    compiler/shapes/test_found_sizes.py compiler/shapes/test_ranges.py
    frontend/onnx/test_onnx_files.py frontend/onnx/test_operators.py frontend/onnx/test_opsets.py
    frontend/onnx/test_optimized.py frontend/onnx/test_subgraphs.py
    compiler/passes/test_kept_tensors.py compiler/shapes/test_value_sizes.py package/test_state.py
    frontend/onnx/test_block_weights.py frontend/onnx/test_branches.py frontend/onnx/test_caches.py
    frontend/onnx/test_loops.py frontend/onnx/test_sequences.py"""
MOST_BYTES = 8000


def keep(data, *readers):
    for reader in readers if 0 < len(data) <= MOST_BYTES else ():
        (folder := Path(sys.argv[1], reader)).mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def models():
    compile = _child.compile

    def record(source, options, destination, picker):
        data = source.serialized if isinstance(source.serialized, bytes) else b""
        report = compile(source, options, destination, picker)
        keep(data, "onnx" if data[:1] == b"\x08" else "graphdef", "plan")
        manifest = sureshot.Model(_native.Model(_child._path_to(destination), 1, False, True)).info
        if hashlib.sha1(data).digest()[0] < 32:
            keep(json.dumps(manifest, separators=(",", ":")).encode(), "artifact")
        return report

    _child.compile = record
    pytest.main(["-q", "-k", "not cuda", *(f"{ROOT}/tests/python/{name}" for name in TESTS.split())])
    for path in (ROOT / "tests/formats").glob("*.sshot"):
        keep(path.read_bytes()[:MOST_BYTES], "artifact")
        manifest = _native.Model(bytes(path), 1, False, True).info()
        keep(manifest.encode(), "artifact")


def arrays():
    grid = np.arange(6).reshape(2, 3)
    for array in (grid, grid.T.astype(">f4"), grid > 2, np.float16(1), np.zeros((0, 2), "u1")):
        for save in (np.save, np.savez, np.savez_compressed):
            save(file := io.BytesIO(), array)
            keep(file.getvalue(), "arrays")


def records():
    for path in (ROOT / "tuner/shipped").glob("*.jsonl.xz"):
        for line in lzma.decompress(path.read_bytes()).splitlines()[::400]:
            keep(line, "records")


def tables():
    keep(b"id,lower,upper,size\na,0,3,4\nb,1,5,8\nc,3,9,12\n", "csv")
    keep(
        '\ufeffSize;ID;Lower;Upper;alignment;note\r\n4;"a;""";0;3;4;=1\r\n\r\n8;b;1;2;4;\r\n'.encode(), "csv"
    )


if __name__ == "__main__":
    for write in (models, arrays, records, tables):
        write()
