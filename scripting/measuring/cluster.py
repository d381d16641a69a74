"""Works through jobs on a Ray cluster. Each of its machines needs Sureshot at the same path as this one."""

import itertools
import logging
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import sureshot
from scripting.measuring.explore import Job, Strategy, explore
from scripting.places import ROOT, kind_of
from sureshot import tuner

MOST_DEATHS = 3  # on one job


def work_through(
    jobs: Iterable[Job],
    strategy: Strategy,
    target: str,
    on_record: Callable[[tuner.Record], object],
    address: str,
) -> None:
    """Each machine has one job at a time, and hands in its records when that is done.

    So a kernel's timings come from one machine, and a job whose worker dies is simply done again.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    try:
        ray.init(address, runtime_env={"env_vars": {"PYTHONPATH": str(ROOT)}}, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise sureshot.Error(f"there is no Ray cluster at {address}: {error}") from None
    needs = {"GPU": 1} if kind_of(target) == "cuda" and not strategy.emulate else {"CPU": 1}
    remote_job = ray.remote(num_cpus=needs.get("CPU", 0), num_gpus=needs.get("GPU", 0), max_retries=0)(_do)

    def machines() -> set[str]:
        return {
            node["NodeID"]
            for node in ray.nodes()
            if node["Alive"] and needs.keys() <= node["Resources"].keys()
        }

    fresh, again = iter(jobs), deque[Job]()
    running: dict[Any, tuple[str, Job]] = {}
    deaths = Counter[tuner.Kernel]()
    try:
        while True:
            if not (alive := machines()):
                raise sureshot.Error(f"the Ray cluster has no machine with a {', '.join(needs)}")
            for machine in alive - {machine for machine, _ in running.values()}:
                for job in [again.popleft()] if again else itertools.islice(fresh, 1):
                    there = remote_job.options(
                        scheduling_strategy=NodeAffinitySchedulingStrategy(machine, soft=False)
                    )
                    running[there.remote(job, strategy, target)] = (machine, job)
            if not running:
                return
            for result in ray.wait(list(running), timeout=5)[0]:
                _, job = running.pop(result)
                try:
                    records = ray.get(result)
                except ray.exceptions.RayTaskError as error:
                    raise error.cause from None
                except ray.exceptions.RayError as error:
                    deaths[job.kernel] += 1
                    if deaths[job.kernel] == MOST_DEATHS:
                        raise sureshot.Error(
                            f"{MOST_DEATHS} workers have died on one kernel: {error}"
                        ) from None
                    print("A worker has died; its kernel is timed again.", file=sys.stderr)
                    again.append(job)
                    continue
                for record in records:
                    on_record(record)
    finally:
        ray.shutdown()


def _do(job: Job, strategy: Strategy, target: str) -> list[tuner.Record]:
    records: list[tuner.Record] = []
    explore(replace(job, kernel=job.kernel.for_target(target)), strategy, records.append)
    return records
