"""The GPU rows. Their peers need PyTorch and scikit-learn.

BENCH_SHRINKS_BY divides every table's rows, to rehearse with the CPU in the GPU's place.
"""

import functools
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpuctx as gx
from bench import ours, tables
from bench.harness import REPEATS, Case, one_read, same_evidence, same_variances, timed
from gpuctx.runtime.backend import gpu

SHRINKS_BY = int(os.environ.get("BENCH_SHRINKS_BY", 1))


def free_memory() -> None:
    import cupy
    import torch

    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def _random_words(*shape: int) -> Any:
    """Return int64s that are 0 or more, by hashing their positions. That needs no cuRAND."""
    import cupy

    free_memory()
    words = cupy.arange(1, math.prod(shape) + 1, dtype=cupy.uint64).reshape(shape)
    for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        words *= np.uint64(factor)
        words ^= words >> np.uint64(31)
    words >>= np.uint64(1)
    return words.view(cupy.int64)


def random_table(rows: int, columns: int, classes: int | None, ones: int = 1) -> tuple[Any, Any]:
    """Return bools or, given more bits that may be ones, small numbers; and a decision."""
    patterns, picks = _random_words(classes or rows, -(-columns // 8)), _random_words(rows)
    patterns &= 0x0101010101010101 * ones
    cells = patterns.view(bool if ones == 1 else np.uint8)[:, :columns]
    return cells.take(picks % classes, axis=0) if classes else cells, (picks >> 40) % 10 < 3


def _tensor(array: Any) -> Any:
    """Return an array as a tensor on the GPU. In a rehearsal, PyTorch has none."""
    import cupy
    import torch

    array = cupy.asarray(array)
    return torch.from_dlpack(array if torch.cuda.is_available() else array.get())


def _torch(matrix: Any, decision: Any) -> list[Any]:
    """Pack, `unique` and `bincount`. Wide rows are hashed to one word, which favours the peer."""
    import torch

    matrix, decision = _tensor(matrix), _tensor(decision)
    words = (matrix.view(torch.int64) * 0x0102040810204080).view(torch.uint8)[:, 7::8]
    words = words.contiguous().view(torch.int64)
    keys = words[:, 0]
    for word in range(1, words.shape[1]):
        keys = keys * 0x1E3779B97F4A7C15 + words[:, word]
    classes, labels = torch.unique(keys, return_inverse=True)
    counts = torch.bincount(labels * 2 + decision, minlength=2 * len(classes)).view(-1, 2).double()
    return ours.with_ratios(counts[:, 0] + counts[:, 1], counts[:, 1])


def _counting(target: float, shapes: Any, from_host: bool = False) -> Iterator[Case]:
    for rows, *rest in shapes:
        shape = rows // SHRINKS_BY, *rest
        table = [array.get() if from_host else array for array in random_table(*shape)]
        yield Case(
            ours.describe(*shape) + ", from the host" * from_host,
            target,
            functools.partial(ours.evidence, *table, "cuda"),
            {"pack, torch.unique": functools.partial(_torch, *table)},
            same_evidence,
            gpu(),
            limit=one_read(*table),
        )


def _sklearn(tensor: Any, standardize: bool) -> Any:
    import sklearn
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    with sklearn.config_context(array_api_dispatch=True):
        rows = len(tensor)
        if standardize:
            tensor = StandardScaler().fit_transform(tensor)
        variances = PCA(svd_solver="covariance_eigh").fit(tensor).explained_variance_
    return variances * (rows - 1) / rows if standardize else variances  # its scaler divides by N


def binary_pca() -> Iterator[Case]:
    for rows, columns in (2**24 // SHRINKS_BY, 256), (2**21 // SHRINKS_BY, 2048):
        matrix, _ = random_table(rows, columns, None)
        yield Case(
            f"PCA, {rows:,} × {columns:,} bool",
            5,
            functools.partial(ours.variances, matrix, "cuda", False),
            {"scikit-learn, PyTorch": functools.partial(_sklearn, _tensor(matrix).float(), False)},
            same_variances(1e-2),
            gpu(),
        )


def standardised_pca() -> Iterator[Case]:
    matrix = _random_words(8 * 10**6 // SHRINKS_BY, 256) * 2.0**-59
    matrix += 100
    yield Case(
        f"standardised PCA, {len(matrix):,} × 256 float64",
        4,
        lambda: ours.variances(matrix, "cuda", standardize=True),
        {"scikit-learn, PyTorch": lambda: _sklearn(_tensor(matrix), True)},
        same_variances(1e-9),
        gpu(),
    )


def _torch_extents(matrix: Any, decision: Any) -> list[Any]:
    """An object is in an extent when it lacks none of the class's 1s. Every row is a class."""
    import torch

    ones, decided = _tensor(matrix).half(), _tensor(decision)
    sides = (1 - ones[decided]).T, (1 - ones[~decided]).T
    hits, misses = (
        torch.cat([(some @ zeros == 0).sum(dim=1) for some in ones.split(2**13)]).double()
        for zeros in sides
    )
    return ours.with_ratios(hits + misses, hits, [zeros.shape[1] for zeros in sides])


def extents() -> Iterator[Case]:
    table = random_table(rows := 2**18 // SHRINKS_BY, 64, None)
    yield Case(
        f"extents of {rows:,} classes × 64 bool",
        20,
        functools.partial(ours.evidence, *table, "cuda", "extent"),
        {"float16 products, PyTorch": functools.partial(_torch_extents, *table)},
        same_evidence,
        gpu(),
    )


def reduct() -> Iterator[Case]:
    matrix, _ = random_table(10**8 // SHRINKS_BY, 40, None, ones=3)
    table = matrix, ours.decision_of(matrix)
    yield Case(
        f"one reduct, {len(matrix):,} × 40 uint8 of four levels, five decide",
        10,
        functools.partial(ours.reduct, *table, "cuda"),
        {"gpuctx on the CPU": functools.partial(ours.reduct, *(a.get() for a in table), "cpu")},
        np.testing.assert_equal,
        gpu(),
        peer_repeats=1,
    )


def _analysis(table: Any, backend: str) -> list[Any]:
    found = gx.analyze(gx.Context(*table, backend=backend))
    return [found.cuts, found.selected, found.reduct, found.raising_rules.on_host("support")]


def _classifier(table: Any, backend: str) -> list[Any]:
    model = gx.classifier(gx.Context(*table, backend=backend))
    return [model.cuts, model.attributes]


def floats() -> Iterator[Case]:
    free_memory()
    table = tables.floats(rows := 5 * 10**7 // SHRINKS_BY, 28)
    on_device = list(map(gpu().put, table))
    for work, function in ("`analyze`", _analysis), ("the classifier", _classifier):
        yield Case(
            f"{work}, {rows:,} × 28 float32",
            10,
            functools.partial(function, on_device, "cuda"),
            {"gpuctx on the CPU": functools.partial(function, table, "cpu")},
            np.testing.assert_equal,
            gpu(),
            peer_repeats=1,
        )


def shapes() -> Iterator[str]:
    """Time counting 100 classes in matrices of several widths, orders and types."""
    yield "\n| cells | columns | order | ms | over one read |\n|---|--:|---|--:|--:|"
    for kind, columns in ("bool", 64), ("bool", 37), ("bool", 200), ("int8", 21), ("int64", 21):
        matrix, decision = random_table(
            4 * 10**7 // SHRINKS_BY, columns, 100, 1 if kind == "bool" else 3
        )
        for order in "CF":
            table = matrix.astype(kind, order=order), decision
            runs = functools.partial(ours.evidence, *table, "cuda"), one_read(*table)
            took, read = (timed(run, gpu(), REPEATS)[0] for run in runs)
            yield f"| {kind} | {columns} | {order} | {1e3 * took:,.1f} | {took / read:.1f}× |"


FEW_CLASSES = (10**8, 64, 100), (10**8, 64, 10**5), (2 * 10**7, 256, 10**5)
ROWS = {
    "G1": lambda: _counting(6, FEW_CLASSES),
    "G2": lambda: _counting(2, [(10**8, 64, None)]),
    "G3": lambda: _counting(8, FEW_CLASSES, from_host=True),
    "G4": binary_pca,
    "G5": standardised_pca,
    "G6": extents,
    "G7": reduct,
    "G8": floats,
}
TABLES = {"shapes": shapes}
