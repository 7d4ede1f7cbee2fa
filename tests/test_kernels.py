"""Each tuned kernel against the portable one that defines it."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuctx import backend
from gpuctx.backend import HOST, to_host
from gpuctx.context.keys import layout_of
from gpuctx.kernels import Fields, Grouped, cpu, portable


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("portable-on-cupy", marks=pytest.mark.gpu),
    ]
)
def tuned(request):
    """Return a set of kernels, and the place of the arrays that they take."""
    if request.param == "cpu":
        return cpu.KERNELS, HOST
    if request.param == "portable-on-cupy":
        return portable.KERNELS, backend.gpu()
    from gpuctx.kernels import cuda

    return cuda.KERNELS, backend.gpu()


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(to_host(ours), theirs, strict=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["int8", "uint64", "float32"])
@pytest.mark.parametrize("shape", [(1, 1), (301, 5), (3, 300)])
def test_ranges(tuned, shape, kind, order):
    kernels, place = tuned
    matrix = np.array(np.random.default_rng(0).integers(0, 120, shape), kind, order=order)
    matrix[-1, -1] = 0.5
    if kind == "float32":
        matrix[:-1:2, -1] = matrix[:, 1:2] = matrix[:-1, 2:3] = matrix[-1:, 3:4] = np.nan
    assert_same(kernels.ranges(place.put(matrix)), portable.ranges(matrix))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [1, 37, 64, 128])
def test_pack_bools(tuned, width, order):
    kernels, place = tuned
    cells = np.random.default_rng(0).choice(np.array([0, 0, 1, 128, 2], np.uint8), (21, width))
    if kernels is portable.KERNELS:
        cells = cells.clip(0, 1)
    matrix = np.array(cells, order=order).view(bool)
    every = np.arange(width)
    shape = (21, -(-width // 64))
    plan = every, 0 * every, every, 0 * every + 1
    words = kernels.pack([Fields(place.put(matrix), *plan)], shape, place)
    assert_same([words], [portable.pack([Fields(matrix, *plan)], shape, HOST)])
    unpacked = np.unpackbits(to_host(words).view(np.uint8), axis=1, bitorder="little")
    assert_array_equal(unpacked[:, :width], cells != 0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["int16", "float64"])
def test_pack_numbers(tuned, kind, order):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    numbers = np.array(generator.integers(-5, 1000, (40, 9)), kind, order=order)
    if numbers.dtype.kind == "f":
        numbers[::3, 2] = np.nan
    flags = generator.random((40, 3)) < 0.5
    plans = [
        (numbers, [8, 0, 2, 3, 4, 5, 6], [-5] * 7, [0, 10, 20, 30, 40, 50, 64], [10] * 7),
        (flags, [0, 1, 2], [0] * 3, [63, 74, 75], [1] * 3),
    ]

    def packed(pack, place):
        return pack(
            [Fields(place.put(m), *map(np.array, rest)) for m, *rest in plans], (40, 2), place
        )

    assert_same([packed(kernels.pack, place)], [packed(portable.pack, HOST)])


@pytest.mark.parametrize("small_tables", [False, True])
@pytest.mark.parametrize(
    ("rows", "width", "classes"),
    [(1, 1, 1), (700, 1, 9), (700, 3, 300), (600, 2, 10**6), (300, 5, 90)],
)
def test_group(tuned, monkeypatch, small_tables, rows, width, classes):
    kernels, place = tuned
    if small_tables and kernels.name == "cuda":
        monkeypatch.setattr("gpuctx.kernels.cuda.grouping.SMALL_TABLE", 32)
    if small_tables and kernels.name == "cpu":
        sizes = {
            "SPLIT_FROM_ROWS": 100,
            "BUCKET_ROWS": 60,
            "FIRST_ROOM": 2,
            "MOST_CACHED_CLASSES": 200,
        }
        for name, size in sizes.items():
            monkeypatch.setattr(f"gpuctx.kernels.cpu.grouping.{name}", size)
    words = np.zeros((rows, width), np.uint64)
    words[:, -1] = np.random.default_rng(0).integers(0, classes, rows, np.uint64) << np.uint64(44)
    assert_same(kernels.group(place.put(words)), portable.group(words))


@pytest.mark.parametrize("width", [2, 37, 64, 65, 256, 330])
@pytest.mark.parametrize("skipped", [0, 1, 3])
@pytest.mark.parametrize("rows", [1, 1500])
def test_packing_and_grouping_at_once(monkeypatch, width, skipped, rows):
    monkeypatch.setattr("gpuctx.kernels.cpu.grouping.FIRST_ROOM", 2)
    generator = np.random.default_rng(0)
    patterns = generator.choice(np.uint8([0, 0, 1, 200]), (300, width + skipped))
    matrix = patterns[generator.integers(0, 300, rows)].view(bool)
    columns, every = np.delete(np.arange(width + skipped), np.arange(skipped) * 2), np.arange(width)
    fields, shape = (
        [Fields(matrix, columns, 0 * every, every, 0 * every + 1)],
        (rows, -(-width // 64)),
    )
    words = portable.pack(fields, shape, HOST)
    labels, first_rows = portable.group(words)
    assert_same(cpu.KERNELS.pack_and_group(fields, shape), (words[first_rows], labels, first_rows))


def test_frames_are_packed_across_strips(monkeypatch):
    for name in "CACHED_WORDS", "FEWEST_CALL_ROWS":
        monkeypatch.setattr(f"gpuctx.kernels.cpu.packing.{name}", 64)
    columns, zero = np.random.default_rng(0).integers(0, 16, (21, 1000), np.int8), np.zeros(1, int)
    fields = [
        Fields(c[:, None], zero, zero, zero + 4 * at, zero + 4) for at, c in enumerate(columns)
    ]
    assert_same(*([kernels.pack(fields, (1000, 2), HOST)] for kernels in (cpu.KERNELS, portable)))


@pytest.mark.parametrize("kind", ["i1", "u1", "u2", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize("view", [np.s_[:, :], np.s_[::2, 1:], np.s_[:, ::3], np.s_[::-1, :7], "F"])
def test_numbers_are_packed_and_grouped_across_strips(monkeypatch, kind, view):
    for name in "CACHED_WORDS", "FEWEST_CALL_ROWS":
        monkeypatch.setattr(f"gpuctx.kernels.cpu.packing.{name}", 64)
    monkeypatch.setattr("gpuctx.kernels.cpu.grouping.FIRST_ROOM", 2)
    generator, base = np.random.default_rng(0), 150 if kind[0] == "u" else -100
    patterns = generator.integers(base, base + 100, (300, 43)).astype(kind)
    matrix = patterns[generator.integers(0, 300, 1001)]
    matrix = np.asfortranarray(matrix) if view == "F" else matrix[view]
    last = matrix.shape[1] - 1
    columns = np.r_[3, 1, 1, 4:last:2, last]
    if kind[0] == "f":
        matrix[:, 2], matrix[::5, 3] = np.inf, np.nan
    layout = layout_of((7,) * len(columns))
    fields = [Fields(matrix, columns, 0 * columns + base, layout.offsets, layout.widths)]
    shape = len(matrix), layout.words
    words = portable.pack(fields, shape, HOST)
    labels, first_rows = portable.group(words)
    assert_same([cpu.KERNELS.pack(fields, shape, HOST)], [words])
    assert_same(cpu.KERNELS.pack_and_group(fields, shape), (words[first_rows], labels, first_rows))


@pytest.mark.parametrize("top", [1, 900, 3999, 4001])
def test_group_small_numbers(tuned, top):
    kernels, place = tuned
    words = np.random.default_rng(0).integers(0, min(top, 900), (1000, 1), np.uint64)
    words[-1] = top
    assert_same(kernels.group(place.put(words)), portable.group(words))


def test_factorize(tuned):
    kernels, place = tuned
    for values in np.array([0.5, np.nan, -0.0, 0.5, -np.nan, 0.0], "f4"), np.array([-1, 2**62, -1]):
        assert_same(kernels.factorize(place.put(values)), portable.factorize(values))


@pytest.mark.parametrize("classes", [2, 4000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [1, 3])
def test_tally(tuned, classes, weighted, size):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    labels = generator.integers(0, classes, 300, np.int32)
    values = generator.integers(0, size, 300, np.uint8) if size > 1 else None
    weights = generator.integers(0, 2**40, 300) if weighted else None
    moved = [None if array is None else place.put(array) for array in (labels, values, weights)]
    found = kernels.tally(moved[0], classes, moved[1], size, moved[2])
    assert_same([found], [portable.tally(labels, classes, values, size, weights)])


@pytest.mark.parametrize("classes", [2, 400])
def test_sum_rows(tuned, classes):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    labels = generator.integers(0, classes, 200, np.int32)
    counts = generator.integers(0, 2**40, (200, 3))
    found = kernels.sum_rows(place.put(labels), classes, place.put(counts))
    assert_same([found], [portable.sum_rows(labels, classes, counts)])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_gram(tuned, weighted, order):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    origin = generator.normal(size=11)
    tiles = [
        (
            [
                np.array(generator.normal(size=(rows, 9)), "f4", order=order),
                generator.random((rows, 2)) < 0.5,
            ],
            generator.integers(0, 5, rows) if weighted else None,
        )
        for rows in (30, 1, 41)
    ]
    moved = [
        ([place.put(p) for p in parts], w if w is None else place.put(w)) for parts, w in tiles
    ]
    for ours, theirs in zip(
        kernels.gram(moved, place.put(origin)), portable.gram(tiles, origin), strict=True
    ):
        assert_allclose(to_host(ours), theirs, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("width", [1, 64, 67])
def test_bit_gram(tuned, width):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    tiles = [generator.integers(0, 2**64, (rows, -(-width // 64)), np.uint64) for rows in (130, 1)]
    assert_same([kernels.bit_gram(map(place.put, tiles), width)], [portable.bit_gram(tiles, width)])


@pytest.mark.parametrize("groups", [1, 70])
@pytest.mark.parametrize("size", [None, 3])
def test_entropies(tuned, groups, size):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    words = generator.integers(0, 2**64, (200, 2), np.uint64)
    weights = generator.integers(1, 999, 200)
    labels, values = (generator.integers(0, high, 200, np.int32) for high in (groups, 3))
    offsets, widths = np.array([0, 1, 62, 64, 70]), np.array([1, 2, 2, 5, 18 if groups > 1 else 7])

    def rows(put):
        decided = put(values) if size else None
        return Grouped(put(words), put(labels), groups, decided, size or 1, put(weights))

    expected = []
    for offset, width in zip(offsets.tolist(), widths.tolist(), strict=True):
        cells = list(zip(labels, (words[:, offset // 64] >> offset % 64) % 2**width, strict=True))
        owns, sizes = collections.Counter(), collections.Counter()
        for cell, value, weight in zip(cells, values if size else range(200), weights, strict=True):
            owns[cell, value] += weight
            sizes[cell] += weight
        expected.append(sum(own * np.log(sizes[cell] / own) for (cell, _), own in owns.items()))
    assert_allclose(portable.entropies(rows(HOST.put), offsets, widths), expected, atol=1e-8)
    assert_allclose(kernels.entropies(rows(place.put), offsets, widths), expected, atol=1e-8)


@pytest.mark.gpu
@pytest.mark.large
def test_tensor_core_counts_are_exact_past_float32():
    from gpuctx.kernels import cuda

    words = backend.gpu().put(np.full((2**25 + 3, 1), 2**64 - 1, np.uint64))
    assert (to_host(cuda.KERNELS.bit_gram([words], 64)) == 2**25 + 3).all()


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("sparse_bits", [0, 48])
def test_tally_fields(tuned, monkeypatch, size, sparse_bits):
    kernels, place = tuned
    monkeypatch.setattr("gpuctx.kernels.cpu.fields.ROWS_WORTH_A_THREAD", 10)
    monkeypatch.setattr("gpuctx.kernels.cpu.fields.SPARSE_BITS", sparse_bits)
    generator = np.random.default_rng(0)
    words = generator.integers(0, 2**64, (999, 2), np.uint64)
    labels = generator.integers(0, 3, 999, np.int32)
    values, weights = generator.integers(0, size, 999, np.int32), generator.integers(1, 2**40, 999)
    fields = np.array([70, 0, 2, 61, 127, 64]), np.array([3, 1, 2, 3, 1, 1])

    def counted(tally_fields, put):
        decided = put(values) if size > 1 else None
        return tally_fields(
            Grouped(put(words), put(labels), 3, decided, size, put(weights)), *fields
        )

    assert_same(counted(kernels.tally_fields, place.put), counted(portable.tally_fields, HOST.put))


def test_bitsets(tuned):
    kernels, place = tuned
    words = np.random.default_rng(0).integers(0, 2**64, (200, 2), np.uint64)
    spans = np.array([[0, 64], [64, 1], [65, 64], [129, 63], [192, 8], [0, 0]])
    tests = np.array([[0, 0, 0], [1, 2**63, 2**63], [0, 6, 2], [1, 3, 0]], np.uint64)
    lines = kernels.bitsets(place.put(words), spans, tests)
    assert_same([lines], [portable.bitsets(words, spans, tests)])
    assert np.bitwise_count(to_host(lines)).sum(axis=1).tolist() == [
        np.sum(words[:, word] & mask == pattern) for word, mask, pattern in tests
    ]


@pytest.mark.parametrize("density", [0.01, 0.5, 0.95])
@pytest.mark.parametrize("longest", [1, 3, 9])
def test_cover(tuned, monkeypatch, longest, density):
    kernels, place = tuned
    monkeypatch.setattr("gpuctx.kernels.cpu.covering.WORDS_WORTH_A_THREAD", 100)
    generator = np.random.default_rng(0)
    bits = generator.random((4, 150 * 64)) < density
    lines = np.packbits(bits, axis=1).view(np.uint64)
    segments = np.array([[0, 140, 2, 0], [140, 141, 0, 40], [141, 149, 2, 3]])
    lists = sorted(
        generator.integers(0, 4, generator.integers(longest) + 1).tolist() for _ in range(30)
    )
    members, starts = np.concatenate(lists).astype(np.int32), np.cumsum([0, *map(len, lists)])
    weights = np.zeros((150 * 64, 3), np.int64)
    for start, stop, column, shift in segments:
        weights[start * 64 : stop * 64, column] = 1 << shift
    expected = np.array([bits[chosen].all(axis=0) @ weights for chosen in lists])
    found = kernels.cover(place.put(lines), segments, place.put(members), place.put(starts))
    assert_same([found, portable.cover(lines, segments, members, starts)], [expected] * 2)
