import multiprocessing
import pickle
import sys
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuctx as gx
from gpuctx.benchmark import random_table
from gpuctx.runtime import backend


@pytest.fixture
def cupy_is(monkeypatch):
    def replace(module):
        monkeypatch.setitem(sys.modules, "cupy", module)
        monkeypatch.setitem(sys.modules, "cupy.cuda", module and module.cuda)
        backend.gpu_problem.cache_clear()

    yield replace
    backend.gpu_problem.cache_clear()


def without_driver():
    def fail():
        raise RuntimeError("cudaErrorInsufficientDriver")

    runtime = types.SimpleNamespace(getDeviceCount=fail)
    return types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=runtime), ndarray=type(None))


def without_libraries():
    module = without_driver()
    module.cuda.runtime.getDeviceCount = lambda: 1
    module.arange = lambda _: types.SimpleNamespace(get=list)
    return module


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (None, "not installed"),
        (without_driver(), "InsufficientDriver"),
        (without_libraries(), "toolkit's libraries"),
    ],
)
def test_without_a_gpu_auto_is_the_cpu_and_cuda_an_error(cupy_is, monkeypatch, module, reason):
    cupy_is(module)
    monkeypatch.setattr(backend, "GPU_PAYS_FROM", 0)
    assert gx.Context(np.eye(2)).backend == "cpu"
    with pytest.raises(gx.InputError, match=f"{reason}.*cuda12 or cuda13"):
        gx.Context(np.eye(2), backend="cuda")


def test_the_variable_replaces_auto_only(cupy_is, monkeypatch):
    cupy_is(None)
    monkeypatch.setenv("GPUCTX_BACKEND", "cuda")
    assert gx.Context(np.eye(2), backend="cpu").backend == "cpu"
    with pytest.raises(gx.InputError, match="cuda backend is unavailable"):
        gx.Context(np.eye(2))
    monkeypatch.setenv("GPUCTX_BACKEND", "fast")
    with pytest.raises(gx.InputError, match="unknown GPUCTX_BACKEND 'fast'"):
        gx.Context(np.eye(2))


@pytest.mark.gpu
def test_results_come_back_to_the_data(monkeypatch):
    import cupy

    on_host, on_device = np.eye(3), cupy.eye(3)
    assert (gx.Context(on_host).backend, gx.Context(on_device).backend) == ("cpu", "cuda")
    monkeypatch.setattr(backend, "GPU_PAYS_FROM", 0)
    assert gx.Context(on_host).backend == "cuda"
    for data in on_host, on_device:
        for name in "cpu", "cuda":
            for decision in np.array([1, 0, 1]), cupy.array([1, 0, 1]), ["y", "n", "y"]:
                context = gx.Context(data, decision, backend=name)
                classes = pickle.loads(pickle.dumps(gx.partition(context)))
                results = gx.evidence(classes)["ls"], gx.pca(context).components, context.labels()
                assert context.backend == name
                assert all(type(result) is type(data) for result in results)
    total = gx.partition(gx.Context(on_host, backend="cpu")) + gx.partition(on_device)
    assert total.sizes.tolist() == [2, 2, 2]


@pytest.mark.gpu
@pytest.mark.large
def test_over_two_to_the_31_cells_on_a_stream():
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        for width in 64, 65:
            matrix = cupy.zeros((2**25 + 5, width), bool)
            matrix[-3:, -1] = True
            assert gx.partition(matrix).sizes.tolist() == [2**25 + 2, 3]
            assert gx.covariance(matrix).means[-1].item() == pytest.approx(3 / len(matrix))


@pytest.mark.gpu
def test_host_data_is_counted_on_the_callers_stream():
    import cupy

    matrix, decision = random_table(6_000_000, 64, 1000)
    expected = gx.partition(gx.Context(matrix, decision, backend="cpu")).counts
    with cupy.cuda.Stream(non_blocking=True):
        assert (gx.partition(gx.Context(matrix, decision, backend="cuda")).counts == expected).all()


def count_classes(_=None):
    return len(gx.partition(gx.Context(*random_table(1_200_000, 64, 50), backend="cpu")))


def test_callers_may_use_threads():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count_classes, range(3))) == [50] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_threads():
    assert count_classes() == 50
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_classes).get(timeout=120) == 50


@pytest.mark.parametrize("function", [gx.partition, gx.pca])
@pytest.mark.parametrize("kind", ["bool", "labels"])
def test_memory_does_not_grow_with_the_rows(monkeypatch, function, kind):
    from dataclasses import replace

    from gpuctx.kernels import cpu

    monkeypatch.setattr(cpu, "KERNELS", replace(cpu.KERNELS, threads=1, block_rows=2**16))
    peaks = []
    for rows in 2**17, 2**17, 2**21:
        matrix, decision = random_table(rows, 32, 40)
        if kind == "labels":
            matrix = np.packbits(matrix, axis=1)
        tracemalloc.start()
        function(
            gx.Context(matrix, decision, nominal=["a0"] if kind == "labels" else (), backend="cpu")
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2**20
