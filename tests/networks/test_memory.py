"""The memory that is free, under made-up limits, and the default budget that follows from it."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from neurocomp import InputError, run_features
from neurocomp.networks import budget
from neurocomp.storage import memory

GB = 10**9


@pytest.fixture(autouse=True)
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE", "NTASKS_PER_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)


@pytest.mark.parametrize(
    ("line", "root", "limit", "unlimited", "stat"),
    [
        ("0::/job/step", "", "memory.max", "max", "anon {}\nfile 7000000000\n"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", 2**63, "total_rss {}\n"),
    ],
)
def test_the_tightest_control_group_counts(tmp_path, line, root, limit, unlimited, stat):
    assert memory.free_memory() == 500 * GB
    (tmp_path / "membership").write_text(f"1:cpu:/\n{line}\n")
    for group, size in [("job", 8 * GB), ("job/step", unlimited)]:
        (folder := tmp_path / root / group).mkdir(parents=True)
        (folder / limit).write_text(f"{size}\n")
        (folder / "memory.stat").write_text(stat.format(GB))
    assert memory.free_memory() == 7 * GB


@pytest.mark.parametrize(
    "variables",
    [
        {"MEM_PER_NODE": 40_000},
        {"MEM_PER_CPU": 10_000, "CPUS_ON_NODE": 4},
        {"MEM_PER_NODE": 80_000, "NTASKS_PER_NODE": 2},
    ],
)
def test_slurms_grant_counts(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    expected = 40_000 * 2**20 - psutil.Process().memory_info().rss
    assert memory.free_memory() == pytest.approx(expected, rel=0.01)


def test_an_export_is_refused_only_if_it_does_not_fit(monkeypatch):
    images = np.zeros((100, 8, 8, 3), "u1")  # At 224 px, their activations take 60 MB.
    assert run_features("pixels", images=images, export="activations").activations
    monkeypatch.setattr(budget, "free_memory", lambda: 50e6)
    with pytest.raises(InputError, match="more than the memory budget"):
        run_features("pixels", images=images, export="activations")
