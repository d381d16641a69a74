"""Runs the tuner's scripts."""

import subprocess
import sys

import onnx
import onnx.parser

from helpers.places import ROOT

SAMPLING = ["dataset_generate/sampling.py", "-p", "-e", "--n_trial", "10"]


def script(name, *arguments, **options):
    command = [sys.executable, ROOT / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def write_records(path, records):
    path.write_text("".join(f"{record.to_line()}\n" for record in records))


def save_model(path, graph):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), path)
    return path
