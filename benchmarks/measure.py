"""Time, peak memory and the reference eigenvalues."""

import ctypes
import gc
import os
import platform
import re
import time
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import scipy.sparse as sp

_PROCESS = Path("/proc/self")


def seconds(call):
    """The time of one call; of the mean of many, if it is too quick to time alone."""
    time.sleep(0.3)  # Let the last contender's BLAS threads stop spinning.
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 0.02 or not calls:
        call()
        calls += 1
    return elapsed / calls


def peaks_in_new_process(calls_on, data, contenders):
    """How far resident memory rises during each of `calls_on(data)`. Needs Linux with glibc.

    The process has a single malloc arena, because only then can freed memory be handed back
    before each call, and so be counted when it is used again.
    """
    if platform.libc_ver()[0] != "glibc":
        return {}
    with mock.patch.dict(os.environ, MALLOC_ARENA_MAX="1"), get_context("spawn").Pool(1) as pool:
        return pool.apply(_peaks, (calls_on, data, contenders))


def _peaks(calls_on, data, contenders):
    calls, peaks = calls_on(data), {}
    for name in contenders:
        calls[name]()  # Imports and compilation do not count.
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        (_PROCESS / "clear_refs").write_text("5")
        before = _status("VmRSS")
        calls[name]()
        peaks[name] = _status("VmHWM") - before
    return peaks


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", (_PROCESS / "status").read_text())[1])


def stored_bytes(data):
    if sp.issparse(data):
        return data.data.nbytes + data.indices.nbytes + data.indptr.nbytes
    return data.nbytes
