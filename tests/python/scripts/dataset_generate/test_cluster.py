"""Sampling on a Ray cluster of two nodes, all on loopback."""

import itertools
import subprocess
import sys
import time
from collections import Counter

import pytest

from dataset_generate.layers.distribution import read_prior
from dataset_generate.layers.drawing import draw_kernels
from dataset_generate.layers.files import SHIPPED_PRIOR
from helpers.places import ROOT
from sureshot import tuner

SAMPLING = ROOT / "dataset_generate/sampling.py"
TRIALS = 16


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray to loopback on Linux too
    cluster_utils = pytest.importorskip("ray.cluster_utils")
    # Ray's API server asks clouds' metadata services where it runs, even with usage statistics off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    cluster = cluster_utils.Cluster()
    node = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster.add_node(
        **node, _system_config={"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
    )
    cluster.add_node(**node)
    yield cluster
    cluster.shutdown()


def test_no_record_is_lost_or_doubled_when_a_worker_is_killed(cluster, tmp_path):
    flags = [
        "-p",
        "--ray",
        cluster.address,
        "--save",
        tmp_path,
        f"--n_trial={TRIALS}",
        f"--timings={12 * TRIALS}",
    ]
    with subprocess.Popen([sys.executable, SAMPLING, *flags], stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("*.jsonl")):
            time.sleep(0.01)
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        errors = child.communicate()[1]
    assert child.returncode == 0, errors
    assert "A worker has died" in errors

    records = tuner.read_records(tmp_path)
    counts = Counter((record.kernel, record.schedule.sketch) for record in records)
    drawn = itertools.islice(draw_kernels(read_prior([SHIPPED_PRIOR]), 0, "host"), len(counts))
    assert counts == {
        (job.kernel, job.kernel.space.sketch): len(job.kernel.space.sample(TRIALS)) for job in drawn
    }
    assert len({(record.kernel, record.schedule) for record in records}) == len(records) >= 12 * TRIALS
    assert not any(record.failure for record in records)
