import dataclasses
import os
from pathlib import Path

import array_api_strict
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gpuctx as gx
from bench.tables import PUBLIC_DATA
from gpuctx import kernels
from gpuctx.context import files, rows
from gpuctx.kernels import portable
from gpuctx.runtime import backend
from gpuctx.summaries import placing

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[
        HealthCheck.function_scoped_fixture,
        HealthCheck.differing_executors,
        HealthCheck.too_slow,
    ],
)
settings.load_profile("seeded")
os.environ.pop("GPUCTX_BACKEND", None)


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, not skip, if there is no GPU")
    parser.addoption("--on-cpu", action="store_true", help="run CuPy on the CPU, as the GPU")


def pytest_configure(config):
    if config.getoption("--on-cpu"):
        import cupy_on_cpu

        cupy_on_cpu.install()
    for option in "--gpu", "--on-cpu":
        if config.getoption(option) and (problem := backend.gpu_problem()):
            raise pytest.UsageError(f"{option} was given, but {problem}")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (problem := backend.gpu_problem()):
        if item.config.getoption("-m") == "gpu":
            pytest.fail(f"GPU tests were asked for, but {problem}")
        pytest.skip(problem)
    on_cpu = item.config.getoption("--on-cpu")
    if item.get_closest_marker("large") and on_cpu:
        pytest.skip("it needs more memory than the stand-in for a GPU has")
    if "device" in item.fixturenames and not on_cpu:
        pytest.skip("only the stand-in for a GPU can watch its calls: use --on-cpu")


@dataclasses.dataclass
class Namespace:
    """Where a test's data lives, and the backend that works on it."""

    place: backend.Place
    backend: str = "auto"

    def array(self, values):
        return self.place.put(np.asarray(values))

    def moved(self, data):
        if isinstance(data, dict):
            return {name: self.moved(column) for name, column in data.items()}
        numeric = isinstance(data, np.ndarray) and data.dtype.kind in "biuf"
        return self.array(data) if numeric else data

    def context(self, data, decision=None, *, weights=None, **options):
        data, decision, weights = map(self.moved, (data, decision, weights))
        return gx.Context(data, decision, weights=weights, backend=self.backend, **options)

    def host(self, array):
        """Return a result as a NumPy array, having checked that it came back to the data."""
        assert backend.place_of(array) == self.place
        return backend.to_host(array)


def stand_in_for_a_gpu(monkeypatch):
    """Count host data on a strict device, which refuses to mix its arrays with the host's."""
    device = backend.Place(array_api_strict, array_api_strict.Device("device1"))

    def pack(fields, shape, place):
        source = backend.place_of(fields[0].matrix) if fields else place
        return place.put(portable.pack(fields, shape, source))

    def gram(tiles, origin):
        def put(part):
            return backend.place_of(origin).put(part != 0 if part.dtype == bool else part)

        moved = ((list(map(put, parts)), n if n is None else put(n)) for parts, n in tiles)
        return portable.gram(moved, origin)

    for module in backend, files:
        monkeypatch.setattr(module, "gpu", lambda: device)
    monkeypatch.setattr(
        portable, "KERNELS", dataclasses.replace(portable.KERNELS, pack=pack, gram=gram)
    )


@pytest.fixture(
    params=[
        "numpy",
        "numpy-tuned",
        "strict",
        "strict-device1",
        "numpy-on-strict",
        pytest.param("cupy", marks=pytest.mark.gpu),
        pytest.param("numpy-on-cuda", marks=pytest.mark.gpu),
    ]
)
def xp(request, monkeypatch):
    monkeypatch.setattr(kernels, "LOADED_FROM_CELLS", 2**20)  # whatever ran before
    # A test's summaries are small. Some must stay on their device, and some leave it midway.
    small = {"strict": 500, "numpy-on-cuda": placing.SMALL_BYTES}.get(request.param, 0)
    monkeypatch.setattr(placing, "SMALL_BYTES", small)
    if request.param == "numpy-tuned":
        monkeypatch.setattr(kernels, "TUNED_FROM_CELLS", 0)
    if request.param.startswith("strict"):
        device = array_api_strict.Device("device1" if "device1" in request.param else "CPU_DEVICE")
        return Namespace(backend.Place(array_api_strict, device))
    if request.param == "numpy-on-strict":
        stand_in_for_a_gpu(monkeypatch)
        return Namespace(backend.HOST, "cuda")
    if request.param == "cupy":
        return Namespace(backend.gpu())
    return Namespace(backend.HOST, "cuda" if request.param == "numpy-on-cuda" else "cpu")


@pytest.fixture
def block_rows(monkeypatch):
    """Return a function that makes blocks so many rows long, and tiles shorter still."""
    from gpuctx.summaries.counts import partition
    from gpuctx.summaries.moments import products

    def shrink(length):
        def choose(*arguments):
            sizes = {"block_rows": length, "float_tile_cells": 8, "bit_tile_cells": 8}
            return dataclasses.replace(kernels.choose(*arguments), **sizes)

        monkeypatch.setattr(rows, "choose", choose)
        monkeypatch.setattr(partition, "FAN_IN", 3)
        tile = length // 2 + 1
        monkeypatch.setattr(products, "FEWEST_TILE_ROWS", {"float": tile, "bit": tile})

    return shrink


@pytest.fixture
def device():
    """Return what watches the calls to the stand-in for a GPU, once that has started."""
    from cupy_on_cpu import runtime

    backend.gpu()
    return runtime


@pytest.fixture
def public():
    """Return a function that gives the path of a public data file, or skips the test."""

    def find(name):
        if not (path := PUBLIC_DATA / name).exists():
            pytest.skip(f"{name} is not in {PUBLIC_DATA}; see docs/public-data.md")
        return path

    return find


@pytest.fixture
def titanic_file():
    return Path(__file__).parents[1] / "examples" / "titanic.csv"


@pytest.fixture
def small_batches(monkeypatch):
    """Make files come in many blocks, batches and parts."""
    for name, value in {
        "tables.MOST_BATCH_ROWS": 60,
        "parquet.PART_ROWS": 150,
        "npy.PART_ROWS": 150,
        "csv.SAMPLE_ROWS": 10,
        "csv.FIRST_BLOCK_BYTES": 256,
        "lines.FIRST_BLOCK_BYTES": 256,
        "lines.BLOCK_BYTES": 1024,
    }.items():
        monkeypatch.setattr(f"gpuctx.sources.formats.{name}", value)
    monkeypatch.setattr("gpuctx.sources.source.FIRST_ROWS_BYTES", 256)
