"""Sparse matrices, packed bits and tensors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gpuctx as gx
from gpuctx.context.context import rows_of


def results(context):
    table = gx.evidence(context).to_arrow().select(["first_row", "condition", "hits", "ls"])
    return (
        table.to_pylist(),
        gx.reduct(context),
        gx.runtime.backend.to_host(context.labels()).tolist(),
    )


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.dok_array]
)
@pytest.mark.parametrize("values", [[True], [1.0], [1, 300], [0.5, -2.0]])
def test_sparse_equals_dense(block_rows, form, values):
    generator = np.random.default_rng(0)
    dense = generator.choice(values, (60, 9)) * (generator.random((60, 9)) < 0.2)
    expected = gx.Context(dense, "a4", ignore="a1")
    wanted, variances = results(expected), gx.pca(expected).variances
    block_rows(16)
    context = gx.Context(form(dense), "a4", ignore="a1")
    assert results(context) == wanted
    assert results(context.select(["a8", "a0"])) == results(expected.select(["a8", "a0"]))
    assert_allclose(gx.pca(context).variances, variances, atol=1e-10)
    assert_allclose(
        gx.classifier(context).predict_proba(form(dense)),
        gx.classifier(expected).predict_proba(dense),
    )


def test_repeated_entries_add_up_and_sparse_frames_keep_their_names():
    repeated = sparse.csr_array(([200, 200, 1], [0, 0, 0], [0, 2, 3]), shape=(2, 1))
    assert gx.evidence(gx.Context(repeated, [0, 1]))["condition"].tolist() == ["a0 = 400", "a0 = 1"]
    frame = pd.get_dummies(pd.DataFrame({"k": list("abca")}))
    held_sparse = frame.astype(pd.SparseDtype(bool, False))
    for given in held_sparse, held_sparse.assign(k_b=frame["k_b"]):
        assert results(gx.Context(given, "k_a")) == results(gx.Context(frame, "k_a"))


@pytest.mark.parametrize("width", [1, 13, 64, 128, 130])
def test_packed_equals_unpacked(xp, block_rows, width):
    generator = np.random.default_rng(0)
    matrix = (generator.random((9, width)) < 0.5)[generator.integers(0, 9, 50)]
    decision = np.where(generator.random(50) < 0.2, np.nan, generator.random(50) < 0.5)
    bits, expected = np.packbits(matrix, axis=1), gx.Context(matrix, decision)
    bits[::2, -1] |= (1 << (-width % 8)) - 1  # padding, which must not count
    block_rows(16)
    context = gx.Context.from_packed(xp.array(bits), width, xp.array(decision), backend=xp.backend)
    for names in None, [f"a{width - 1}", f"a{width // 2}"]:
        assert results(context.select(names)) == results(expected.select(names))
    assert_allclose(
        xp.host(gx.covariance(context).matrix), gx.covariance(expected).matrix, atol=1e-12
    )


def test_packed_names_and_bad_input():
    bits = np.array([[0b10000000], [0b11000000]], np.uint8)
    assert gx.evidence(gx.Context.from_packed(bits, ["a", "b"], "b"))["probability"].tolist() == [
        0.5
    ]
    for given, width, message in (
        (bits, 9, "9 attributes do not make rows of 1"),
        (bits != 0, 8, "uint8"),
    ):
        with pytest.raises(gx.InputError, match=message):
            gx.Context.from_packed(given, width)


class Tensor:
    """The least that another library's tensor offers."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_tensors_are_shared_not_copied(on_gpu):
    place = gx.runtime.backend.gpu() if on_gpu else gx.runtime.backend.HOST
    matrix, decision, weights = (
        place.put(a) for a in (np.eye(3), np.arange(3) > 0, np.arange(3) + 1)
    )
    context = gx.Context(Tensor(matrix), Tensor(decision), weights=Tensor(weights))
    assert results(context) == results(gx.Context(matrix, decision, weights=weights))
    matrix[0, 0] = 7
    assert rows_of(context).attributes[0].matrix[0, 0] == 7


def test_pytorch():
    torch = pytest.importorskip("torch")
    context = gx.Context(torch.eye(3, requires_grad=True), torch.tensor([True, False, True]))
    assert gx.partition(context).counts.tolist() == [[1], [0], [1]]
    for odd in torch.eye(3, dtype=torch.bfloat16), torch.eye(3).to_sparse():
        with pytest.raises(gx.InputError, match="cannot be shared"):
            gx.Context(odd)
