"""The memory that the system's limits leave."""

import subprocess
import sys

import numpy as np
import pytest

import eigenlens as el
from eigenlens.runtime import memory

MB = 10**6
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's accounts of memory")
VERSIONS = {
    "0::/slurm/job/step": ("", "memory.max", "memory.current", "", "max"),
    "4:memory:/slurm/job/step": (
        *("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        "9223372036854771712",
    ),
}


@pytest.mark.parametrize("membership", VERSIONS)
@pytest.mark.parametrize("limited", ["slurm/job/step", "slurm/job", ""])
def test_a_limit_anywhere_above_the_process_counts(membership, limited, tmp_path, monkeypatch):
    root, limit, usage, prefix, unlimited = VERSIONS[membership]
    (tmp_path / "cgroup").write_text(f"1:cpu:/other\n{membership}\n")
    # A container sees its own group as the root.
    for name in ["", "slurm", "slurm/job", "slurm/job/step"][: None if limited else 1]:
        (group := tmp_path / root / name).mkdir(exist_ok=True)
        (group / limit).write_text(f"{2000 * MB if name == limited else unlimited}\n")
        (group / usage).write_text(f"{1980 * MB}\n")
        stat = f"{prefix}active_file {30 * MB}\n{prefix}inactive_file {50 * MB}\nshmem {MB}\n"
        (group / "memory.stat").write_text(stat)
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert memory.available() == 100 * MB
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", shape=(3_000_000, 2))
    assert el.read(tmp_path / "x.npy").streamed


@linux
def test_mapped_pages_are_not_counted_as_used(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(10**7))
    with memory.within(60 * MB):
        mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
        assert mapped.sum() == 10**7
        assert memory.available() > 50 * MB


UNDER_ULIMIT = """
import resource, sys, psutil
from eigenlens.readers.files import read
used = psutil.Process().memory_info().vms
resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000, resource.RLIM_INFINITY))
source = read(sys.argv[1])
print(source.streamed, source.values.loaders[-1]()[-1, -1])
"""


@linux
def test_under_ulimit_a_file_beyond_the_address_space_is_streamed(tmp_path):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", shape=(10**7, 10))[-1] = 7
    command = [sys.executable, "-c", UNDER_ULIMIT, tmp_path / "x.npy"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "True 7.0\n"
