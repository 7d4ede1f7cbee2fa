"""Each tuned kernel against the portable one that defines it."""

import collections
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuctx.encoding.keys import Keys, layout_of
from gpuctx.kernels import Bins, Fields, Grouped, Moves, cpu, portable
from gpuctx.runtime import backend
from gpuctx.runtime.backend import HOST, to_host
from gpuctx.selection.scores import Scorer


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


KINDS = "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"
VIEWS = {
    "rows": lambda matrix: matrix,
    "columns": lambda matrix: matrix.T.copy().T,
    "offset rows": lambda matrix: matrix[1:, 1:],
    "offset columns": lambda matrix: matrix.T.copy().T[3:, 1:],
    "strided": lambda matrix: matrix[::-2, ::2],
}


def awkward_numbers(kind):
    if kind[0] != "f":
        limits = np.iinfo(kind)
        return np.array([limits.min, limits.min + 1, 0, 1, limits.max // 2 + 1, limits.max], kind)
    limits = np.finfo(kind)
    sizes = np.array([0, limits.smallest_normal, 0.1, 1, 2**23 + 1, limits.max, np.inf, np.nan])
    return np.append(sizes, -sizes).astype(kind)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["int8", "uint64", "float32"])
@pytest.mark.parametrize("shape", [(1, 1), (301, 5), (3, 300)])
def test_ranges(tuned, shape, kind, order):
    kernels, place = tuned
    matrix = np.array(np.random.default_rng(0).integers(0, 120, shape), kind, order=order)
    matrix[-1, -1] = 0.5
    if kind == "float32":
        matrix[:-1:2, -1] = matrix[:, 1:2] = matrix[:-1, 2:3] = matrix[-1:, 3:4] = np.nan
    assert_same(*kernels.ranges([place.put(matrix)]), *portable.ranges([matrix]))


def test_ranges_of_every_type_at_once(tuned):
    kernels, place = tuned
    pairs = [np.array(list(itertools.product(awkward_numbers(k), repeat=2))).T for k in KINDS]
    found = kernels.ranges(list(map(place.put, pairs)))
    for ours, theirs in zip(found, portable.ranges(pairs), strict=True):
        assert_same(ours, theirs)


def assert_packs_alike(tuned, matrices, view, describe):
    """`describe` takes the matrices as they are viewed, and returns fields and the words' shape."""
    kernels, place = tuned
    fields, shape = describe([VIEWS[view](matrix) for matrix in matrices])
    words = portable.pack(fields, shape, HOST)
    labels, first_rows = portable.group(words)
    fields, _ = describe([VIEWS[view](place.put(matrix)) for matrix in matrices])
    assert_same([kernels.pack(fields, shape, place)], [words])
    if found := kernels.pack_and_group(fields, shape):
        rows = place.put(np.arange(len(words), dtype=np.int32))
        members = kernels.tally(found[1], len(first_rows), rows, len(words), None)
        assert_same([found[0], found[2]], [words[first_rows], first_rows])
        assert_array_equal(to_host(members).argmax(axis=0), labels)
    return words


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("width", [2, 37, 64, 65, 129])
def test_pack_bools(tuned, width, view):
    cells = np.random.default_rng(0).choice(np.array([0, 0, 1, 128, 2], np.uint8), (21, width))
    cells[5] = 1  # a word of all ones
    if tuned[0] is portable.KERNELS:
        cells = cells.clip(0, 1)

    def describe(matrices):
        (rows, columns), every = matrices[0].shape, np.arange(matrices[0].shape[1])
        flags = Fields(matrices[0].view(bool), every, 0 * every, every, 0 * every + 1)
        return [flags], (rows, -(-columns // 64))

    words, expected = assert_packs_alike(tuned, [cells], view, describe), VIEWS[view](cells) != 0
    unpacked = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
    assert_array_equal(unpacked[:, : expected.shape[1]], expected)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", KINDS)
def test_pack_whole_numbers(tuned, kind, view):
    for seed, widths in enumerate([[2] * 21, [1] * 9 + [3] * 23 + [8] * 3, [4, 1, 1, 2, 7, 5] * 6]):
        generator, sizes = np.random.default_rng(seed), 1 << np.array(widths)
        least = 0 if kind[0] == "u" else -128
        bases = generator.integers(least, least + 257 - sizes)
        cells = (bases + generator.integers(0, sizes, (45, len(sizes)))).astype(kind)
        if kind[0] == "f":
            cells[::3, 2] = np.nan

        def describe(matrices, bases=bases, widths=widths):
            own, sizes = (VIEWS[view](np.tile(line, (4, 1)))[0] for line in (bases, widths))
            layout, columns = layout_of(tuple(sizes)), np.arange(len(own))
            fields = Fields(matrices[0], columns, own, layout.offsets, layout.widths)
            return [fields], (len(matrices[0]), layout.words)

        assert_packs_alike(tuned, [cells], view, describe)


def test_pack_separate_columns_of_every_type(tuned):
    generator, zero = np.random.default_rng(0), np.zeros(1, int)
    columns = [generator.integers(3, 7, (50, 1)).astype(kind) for kind in [*KINDS, *["i1"] * 9]]

    def describe(matrices):
        fields = [
            Fields(m, zero, zero + 3, zero + 2 * at, zero + 2) for at, m in enumerate(matrices)
        ]
        return fields, (50, 1)

    assert_packs_alike(tuned, columns, "rows", describe)


@pytest.mark.parametrize("view", ["rows", "columns"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("most", [0, 15, 16, 254, 256])
def test_pack_bins(tuned, kind, view, most):
    generator = np.random.default_rng(0)
    cells = generator.choice(
        np.append(awkward_numbers(kind), np.arange(120).astype(kind)), (300, 9)
    )
    points = np.append(np.arange(-200, 200) / 2, [-1e300, 1e300, 0.1, 2.0**63, -(2.0**63)])
    counts = [most, *generator.integers(0, most + 1, 8)]
    cuts = [tuple(np.sort(generator.choice(points, count, replace=False))) for count in counts]
    bins, layout = Bins.of(cuts, cells.dtype), layout_of((9,) * 9)

    def describe(matrices):
        fields = Fields(
            matrices[0], np.arange(9), -bins.lowest, layout.offsets, layout.widths, bins
        )
        return [fields], (300, 2)

    words = assert_packs_alike(tuned, [cells], view, describe)
    numbers = cells.astype(str).astype(float)  # as they are written
    codes = Keys((), (), layout, words).code_matrix()
    for column, own in enumerate(cuts):
        expected = [
            len(own) + 1 if n != n else sum(cut < n for cut in own) for n in numbers[:, column]
        ]
        assert codes[:, column].tolist() == expected


@pytest.mark.parametrize("kind", KINDS)
def test_pack_raw_numbers(tuned, kind):
    numbers = awkward_numbers(kind)
    layout, both = layout_of((8 * numbers.itemsize,) * 2), np.arange(2)

    def describe(matrices):
        fields = Fields(matrices[0], both, 0 * both, layout.offsets, layout.widths, raw=True)
        return [fields], (len(numbers), layout.words)

    words = assert_packs_alike(tuned, [np.column_stack([numbers, numbers])], "rows", describe)
    assert len(np.unique(words, axis=0)) == len(np.unique(numbers))


def test_repack(tuned, monkeypatch):
    kernels, place = tuned
    monkeypatch.setattr("gpuctx.kernels.cpu.repacking.CELLS_WORTH_A_THREAD", 100)
    words = np.random.default_rng(0).integers(0, 2**64, (700, 3), np.uint64)
    sources, widths, targets = np.array([[64, 64, 0], [3, 2, 130], [190, 2, 140], [9, 30, 150]]).T
    moves = Moves(sources, widths, targets, [None, np.array([7, 0, 1, 1]), np.arange(4), None])
    moved = portable.repack(words, moves, 4)
    assert_same([kernels.repack(place.put(words), moves, 4)], [moved])
    assert_array_equal(moved[:, [0, 1, 3]], words[:, [1]] * np.uint64([1, 0, 0]))
    assert_array_equal((moved[:, 2] >> 2) & 7, np.array([7, 0, 1, 1])[(words[:, 0] >> 3) & 3])


@pytest.mark.parametrize(("rows", "classes"), [(1, 1), (900, 3), (900, 700), (40_000, 30_000)])
@pytest.mark.parametrize("kinds", [1, 2])
def test_mixed(tuned, rows, classes, kinds):
    kernels, place = tuned
    generator = np.random.default_rng(0)
    keys, marks = (
        generator.integers(0, classes, rows),
        generator.integers(-1, kinds - 1, rows, "i4"),
    )
    words, seen = np.column_stack([keys % 5, keys // 5]).astype("u8"), collections.defaultdict(set)
    for key, mark in zip(keys, marks, strict=True):
        seen[key].add(mark)
    kept = [row for row, key in enumerate(keys) if len(seen[key]) > 1]
    expected = portable.mixed(words, marks)
    assert expected[0].tolist() == kept
    assert_same(expected[1:], portable.group(words[kept]))
    assert_same(kernels.mixed(place.put(words), place.put(marks)), expected)


@pytest.mark.gpu
def test_rows_that_outgrow_the_small_table(monkeypatch):
    from gpuctx.kernels import cuda

    monkeypatch.setattr("gpuctx.kernels.cuda.grouping.SMALL_TABLE", 32)
    every = np.arange(9)

    def describe(matrices):
        return [Fields(matrices[0], every, 0 * every, every, 0 * every + 1)], (700, 1)

    for density in 0.001, 0.5:
        cells = np.random.default_rng(0).random((700, 9)) < density
        assert_packs_alike((cuda.KERNELS, backend.gpu()), [cells], "rows", describe)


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
    [(1, 1, 1), (700, 1, 9), (700, 3, 300), (600, 2, 10**6), (40_000, 1, 30_000), (300, 5, 90)],
)
def test_group(tuned, monkeypatch, small_tables, rows, width, classes):
    kernels, place = tuned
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


@pytest.mark.gpu
@pytest.mark.parametrize("cached", [1, 2**22])
def test_likelihoods_are_the_scorers(monkeypatch, cached):
    from gpuctx.kernels import cuda

    monkeypatch.setattr("gpuctx.kernels.cuda.entropy.CACHED_COUNTS", cached)
    monkeypatch.setattr("gpuctx.kernels.cuda.entropy.SHARE_OF_MEMORY", 0.25 if cached > 1 else 1e-6)
    generator, put = np.random.default_rng(0), backend.gpu().put
    words, weights = (
        generator.integers(0, 2**64, (500, 2), np.uint64),
        generator.integers(1, 3, 500),
    )
    labels = generator.integers(0, 9, 500, np.int32)
    values = ((words[:, 0] & 3).astype(np.int32) + (labels > 4)) % 3
    fields = np.array([0, 0, 62, 70]), np.array([0, 2, 2, 12])
    counts = portable.tally_fields(Grouped(words, labels, 9, values, 3, weights), *fields)
    scorer, rows = (
        Scorer.of(counts[0]),
        Grouped(put(words), put(labels), 9, put(values), 3, put(weights)),
    )
    found = cuda.KERNELS.likelihoods(rows, *fields, scorer.shifts)
    assert_allclose(list(map(scorer.at_best, found)), list(map(scorer.score, counts)), rtol=1e-12)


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
