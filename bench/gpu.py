"""The GPU rows. Their peers need PyTorch and scikit-learn."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench import ours
from bench.harness import Case, one_read, same_evidence, same_variances
from gpuctx.backend import gpu


def free_memory() -> None:
    import cupy
    import torch

    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def random_table(rows: int, columns: int, classes: int | None) -> tuple[Any, Any]:
    import cupy

    free_memory()
    generator = cupy.random.RandomState(0)
    patterns = generator.randint(0, 2**62, (classes or rows, columns // 8), cupy.int64)
    patterns &= 0x0101010101010101
    if classes:
        patterns = patterns.take(generator.randint(0, classes, rows), axis=0)
    return patterns.view(bool), generator.rand(rows, dtype=cupy.float32) < 0.3


def _torch(matrix: Any, decision: Any) -> list[Any]:
    """Pack, `unique` and `bincount`. Wide rows are hashed to one word, which favours the peer."""
    import cupy
    import torch

    matrix, decision = (torch.from_dlpack(cupy.asarray(array)) for array in (matrix, decision))
    words = (matrix.view(torch.int64) * 0x0102040810204080).view(torch.uint8)[:, 7::8]
    words = words.contiguous().view(torch.int64)
    keys = words[:, 0]
    for word in range(1, words.shape[1]):
        keys = keys * 0x1E3779B97F4A7C15 + words[:, word]
    classes, labels = torch.unique(keys, return_inverse=True)
    counts = torch.bincount(labels * 2 + decision, minlength=2 * len(classes)).view(-1, 2).double()
    return ours.with_ratios(counts[:, 0] + counts[:, 1], counts[:, 1])


def _counting(target: float, shapes: Any, from_host: bool = False) -> Iterator[Case]:
    for shape in shapes:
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
    import torch

    for rows, columns in (2**24, 256), (2**21, 2048):
        matrix, _ = random_table(rows, columns, None)
        yield Case(
            f"PCA, {rows:,} × {columns:,} bool",
            5,
            functools.partial(ours.variances, matrix, "cuda", False),
            {
                "scikit-learn, PyTorch": functools.partial(
                    _sklearn, torch.from_dlpack(matrix).float(), False
                )
            },
            same_variances(1e-2),
            gpu(),
        )


def standardised_pca() -> Iterator[Case]:
    import cupy
    import torch

    free_memory()
    matrix = cupy.random.RandomState(0).normal(100, 5, (8 * 10**6, 256))
    yield Case(
        "standardised PCA, 8,000,000 × 256 float64",
        4,
        lambda: ours.variances(matrix, "cuda", standardize=True),
        {"scikit-learn, PyTorch": lambda: _sklearn(torch.from_dlpack(matrix), True)},
        same_variances(1e-9),
        gpu(),
    )


def _torch_extents(matrix: Any, decision: Any) -> list[Any]:
    """An object is in an extent when it lacks none of the class's 1s. Every row is a class."""
    import torch

    ones, decided = torch.from_dlpack(matrix).half(), torch.from_dlpack(decision)
    sides = (1 - ones[decided]).T, (1 - ones[~decided]).T
    hits, misses = (
        torch.cat([(some @ zeros == 0).sum(dim=1) for some in ones.split(2**13)]).double()
        for zeros in sides
    )
    return ours.with_ratios(hits + misses, hits, [zeros.shape[1] for zeros in sides])


def extents() -> Iterator[Case]:
    table = random_table(2**18, 64, None)
    yield Case(
        "extents of 262,144 classes × 64 bool",
        20,
        functools.partial(ours.evidence, *table, "cuda", "extent"),
        {"float16 products, PyTorch": functools.partial(_torch_extents, *table)},
        same_evidence,
        gpu(),
    )


def reduct() -> Iterator[Case]:
    import cupy

    free_memory()
    words = cupy.random.RandomState(0).randint(0, 2**62, (10**8, 5), cupy.int64)
    matrix = (words & 0x0303030303030303).view(cupy.uint8)
    del words
    table = matrix, ours.decision_of(matrix)
    yield Case(
        "one reduct, 100,000,000 × 40 uint8 of four levels, five decide",
        10,
        functools.partial(ours.reduct, *table, "cuda"),
        {"gpuctx on the CPU": functools.partial(ours.reduct, *(a.get() for a in table), "cpu")},
        np.testing.assert_equal,
        gpu(),
        peer_repeats=1,
    )


FEW_CLASSES = (10**8, 64, 100), (10**8, 64, 10**5), (2 * 10**7, 256, 10**5)
ROWS = {
    "G1": lambda: _counting(4, FEW_CLASSES),
    "G2": lambda: _counting(2, [(10**8, 64, None)]),
    "G3": lambda: _counting(5, FEW_CLASSES, from_host=True),
    "G4": binary_pca,
    "G5": standardised_pca,
    "G6": extents,
    "G7": reduct,
}
