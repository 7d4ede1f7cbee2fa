"""Streams, memory, processes and several GPUs."""

import contextlib
import io
import itertools
import json
import multiprocessing
import threading
import time

import numpy as np
import pytest
from tables import assert_same_json, assert_same_summaries, counts_of

import gpuctx as gx
from bench import tables
from gpuctx.benchmark import random_table
from gpuctx.context.context import rows_of
from gpuctx.runtime import backend, progress
from gpuctx.runtime.threads import _cpu_quota, cpu_threads
from gpuctx.summaries import placing


@pytest.mark.gpu
@pytest.mark.parametrize("on_device", ["attributes", "decision"])
def test_the_cpu_reads_device_data_on_the_callers_stream(device, on_device):
    import cupy

    matrix, decision = random_table(2_000_000, 64, 10)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        given = (cupy.asarray(matrix), decision)
        given = (matrix, cupy.asarray(decision)) if on_device == "decision" else given
        with device.observed() as calls:
            assert len(gx.partition(gx.Context(*given, backend="cpu"))) == 10
    assert {call.stream for call in calls.of("to host")} == {stream.ptr}


@pytest.mark.gpu
def test_a_stream_that_is_each_threads_own_is_used_from_one_thread():
    import cupy

    matrix, decision = random_table(2_000_000, 64, 10)
    with cupy.cuda.Stream.ptds:
        rows = rows_of(gx.Context(cupy.asarray(matrix), decision, backend="cpu"))
        threads = {visit.result for visit in rows.visit(lambda _: threading.get_ident())}
    assert threads == {threading.get_ident()}


@pytest.mark.gpu
def test_only_a_copy_into_pinned_memory_spares_a_wait(device):
    arrays = [backend.gpu().put(np.arange(24).reshape(4, 6)) for _ in range(2)]
    arrays += [arrays[0].T, arrays[0][:, ::2], arrays[0][:0], arrays[0][1, 1]]
    with device.observed() as apart:
        expected = [array.get(blocking=False) for array in arrays]
    with device.observed() as together:
        found = backend.to_hosts(*arrays)
    assert_same_json(found, expected)
    assert (apart.waits, together.waits) == (5, 1)


@contextlib.contextmanager
def memory_ending_at(allocation):
    """Fail that allocation, and all that follow. Yield a counter of them."""
    import cupy

    numbers, pool = itertools.count(), cupy.get_default_memory_pool()

    def allocate(size):
        if size and next(numbers) >= allocation:
            raise cupy.cuda.memory.OutOfMemoryError(size, 0, 0)
        return pool.malloc(size)

    cupy.cuda.set_allocator(allocate)
    try:
        yield numbers
    finally:
        cupy.cuda.set_allocator(pool.malloc)


CALLS = {
    "analyze": lambda context: json.loads(gx.analyze(context).to_json())["rules"],
    "rules": lambda context: gx.rules(context, True, top=5).records(),
    "regions": lambda context: gx.regions(context, True)[5:].largest("ln", 9).records(),
    "reduct": lambda context: gx.reduct(gx.partition(context)),
    "classifier": lambda context: repr(gx.classifier(context)),
    "pca": lambda context: gx.pca(context).variances,
    "labels": lambda context: context.labels(),
    "sizes": lambda context: gx.partition(context).sizes,
    "extents": lambda context: gx.evidence(context, match="extent").sort("ls")["support"],
}


@pytest.mark.gpu
@pytest.mark.parametrize("call", CALLS)
def test_wherever_memory_runs_out(monkeypatch, call):
    """Under auto the CPU takes over. Otherwise an error says why."""
    monkeypatch.setattr(placing, "SMALL_BYTES", 0)
    monkeypatch.setattr(backend, "GPU_PAYS_FROM", 0)
    arrays, run = tables.small_integers(600, 8), CALLS[call]
    expected, context = run(gx.Context(*arrays, backend="cpu")), gx.Context(*arrays)
    with memory_ending_at(np.inf) as numbers:
        assert_same_json(run(context), expected)
    assert context.backend == "cuda"
    for allocation in np.linspace(0, next(numbers) - 1, 7).astype(int):
        with memory_ending_at(allocation):
            assert_same_json(run(context), expected)
    with memory_ending_at(0), pytest.raises(gx.InputError, match="too little free memory"):
        run(gx.Context(*arrays, backend="cuda"))


@pytest.mark.gpu
def test_a_result_that_the_gpu_has_no_room_for():
    table = gx.evidence(gx.Context(*map(backend.gpu().put, random_table(100_000, 64, None))))
    with memory_ending_at(0):
        assert table.on_host("support").tolist() == [1] * 100_000
        with pytest.raises(gx.InputError, match="too little free memory even to"):
            table["support"]


@pytest.mark.gpu
def test_thrust_running_out_of_memory_is_recognised():
    import cupy

    numbers = cupy.zeros(10**5)
    with memory_ending_at(0), pytest.raises(MemoryError) as raised:
        numbers.sort()
    assert backend.is_out_of_gpu_memory(raised.value)
    assert not backend.is_out_of_gpu_memory(MemoryError("Unable to allocate 8 GiB"))


def backend_and_classes():
    context = gx.Context(*random_table(1000, 64, 7))
    return context.backend, len(gx.partition(context))


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_finds_that_it_has_no_gpu(monkeypatch):
    monkeypatch.setattr(backend, "GPU_PAYS_FROM", 0)
    assert backend_and_classes() == ("cuda", 7)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(backend_and_classes).get(timeout=120) == ("cpu", 7)


@pytest.mark.gpu
@pytest.mark.parametrize("function", [gx.partition, gx.moments])
def test_pinned_memory_is_given_back(device, monkeypatch, function):
    monkeypatch.setattr("gpuctx.kernels.cuda.transfer.BUFFER_BYTES", 2**16)
    matrix, decision = tables.small_integers(10**6, 9, classes=50)
    function(gx.Context(matrix, decision, backend="cuda"))
    assert device.machine().pinned < 2**16


@pytest.mark.gpu
@pytest.mark.parametrize("order", "CF")
def test_host_data_travels_in_pieces(monkeypatch, order):
    monkeypatch.setattr("gpuctx.kernels.cuda.transfer.BUFFER_BYTES", 1000)
    matrix = np.random.default_rng(0).integers(0, 3, (1234, 5)).astype(float, order=order)
    assert_same_summaries(*(gx.Context(matrix, backend=name) for name in ("cuda", "cpu")))


@pytest.fixture
def four_workers():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 4, "threads_per_worker": 1, "processes": False, "host": "127.0.0.1"}
    pages = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.Client(**options, **pages, protocol="tcp", set_as_default=False) as client:
        yield client


@pytest.mark.gpu
def test_a_machines_workers_share_out_its_gpus(device, four_workers):
    import dask.array

    matrix = np.random.default_rng(0).integers(0, 3, (4000, 5))
    with device.observed() as calls:
        found = gx.partition(dask.array.from_array(matrix, (100, 5)), client=four_workers)
    assert counts_of(found) == counts_of(matrix)
    assert {call.device for call in calls.of("launch")} == {0, 1}
    assert sorted(gx.runtime.cluster.worker_ranks(four_workers).values()) == [0, 1, 2, 3]


@pytest.mark.gpu
@pytest.mark.parametrize("chunk", [50_000, 200_000])
def test_chunks_on_a_gpu_stay_there(device, chunk):
    dask_array = pytest.importorskip("dask.array")
    matrix, decision = tables.small_integers(200_000, 9, classes=50)
    chunked = dask_array.from_array(
        backend.gpu().put(matrix), (chunk, 9), asarray=False, name=False
    )
    context = gx.Context(chunked, decision)
    with device.observed() as calls:
        assert_same_summaries(context, gx.Context(matrix, decision))
    assert 0 < calls.bytes_to_host < matrix.nbytes / 4
    for options in {"missing": [3]}, {"backend": "cpu"}:
        assert counts_of(gx.Context(chunked, **options)) == counts_of(gx.Context(matrix, **options))


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        (["150000 100000\n"], 2),
        (["20000 100000\n"], 1),
        (["max 100000\n"], 64),
        (["400000\n", "100000\n"], 4),
        (["-1\n", "100000\n"], 64),
        (["9900000 100000\n"], 64),
    ],
)
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, files, threads):
    paths = [tmp_path / str(at) for at in range(len(files))]
    for path, text in zip(paths, files, strict=True):
        path.write_text(text)
    monkeypatch.setattr("gpuctx.runtime.threads.CPU_QUOTAS", [[tmp_path / "absent"], paths])
    monkeypatch.setattr("gpuctx.runtime.threads._cpu_quota", _cpu_quota.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert cpu_threads() == threads


def terminal():
    (screen := io.StringIO()).isatty = lambda: True
    return screen


def test_a_notice_shows_only_during_a_long_step(monkeypatch):
    with contextlib.redirect_stderr(screen := terminal()):
        monkeypatch.setattr(progress, "REDRAW_SECONDS", 60)
        with progress.waiting("Short"):
            pass
        monkeypatch.setattr(progress, "REDRAW_SECONDS", 0)
        with progress.waiting("Long"):
            while not screen.getvalue():
                time.sleep(0.001)
    assert screen.getvalue() == "\rLong\r    \r"


@pytest.mark.gpu
def test_only_a_kernels_first_launch_brings_the_notice(monkeypatch):
    notices, matrix = [], backend.gpu().put(np.eye(3))
    monkeypatch.setattr("gpuctx.kernels.cuda.launch._launched", set())
    monkeypatch.setattr(
        "gpuctx.kernels.cuda.launch.waiting", lambda text: notices.append(text) or io.StringIO()
    )
    gx.partition(matrix)
    first = len(notices)
    gx.partition(matrix)
    assert len(notices) == first > 0 and "Compiling" in notices[0]
