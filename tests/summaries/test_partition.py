import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Example, examples

import gpuctx as gx
from gpuctx import kernels
from gpuctx.summaries.counts.indicator import Indicator


def summary(xp, classes):
    arrays = [xp.host(a) for a in (classes.first_rows, classes.sizes, classes.counts)]
    assert all(array.dtype == np.int64 for array in arrays)
    return np.column_stack(arrays).tolist()


def expected_of(matrix, decision):
    columns = {f"a{j}": matrix[:, j] for j in range(matrix.shape[1])} or {"": 0 * decision}
    return list(Example(columns, decision, None).classes().values())


@given(examples(), st.sampled_from([1, 2, 5, 100]))
def test_any_blocks_equal_a_dict(xp, block_rows, example, length):
    block_rows(length)
    context, expected = example.context(xp), example.classes()
    classes = gx.partition(context)
    assert summary(xp, classes) == list(expected.values())
    assert list(classes.outcomes) == list(context.outcomes) == example.outcomes()
    labels = np.full(len(example.decision), -1)
    for number, row, _, _ in example.rows():
        labels[number] = list(expected).index(row)
    assert xp.host(context.labels()).tolist() == labels.tolist()


@given(examples(), st.data())
def test_projection_equals_a_recount(xp, example, data):
    names = data.draw(st.lists(st.sampled_from(list(example.columns)), min_size=1, unique=True))
    narrow = Example(
        {name: example.columns[name] for name in names}, example.decision, example.weights
    )
    context = example.context(xp)
    for source in context, gx.partition(context):
        classes = gx.partition(source, names)
        assert classes.attributes == tuple(names)
        assert summary(xp, classes) == list(narrow.classes().values())


@given(examples(fewest=2), st.data())
def test_partitions_add_by_name_and_value(xp, example, data):
    counted = [number for number, *_ in example.rows()]
    cut = data.draw(st.integers(counted[0] + 1, counted[-1]))
    first, second = example.take(slice(cut)), example.take(slice(cut, None))
    second.columns = dict(reversed(second.columns.items()))
    total = gx.partition(first.context(xp)) + gx.partition(second.context(xp))
    whole = gx.partition(example.context(xp))
    assert summary(xp, total) == list(example.classes().values())
    assert (total.rows_read, total.left_out) == (whole.rows_read, whole.left_out)
    assert total.outcomes == whole.outcomes


@pytest.mark.parametrize("counted", [130, 390])
def test_blocks_that_skip_grouping_are_grouped_in_the_end(xp, block_rows, monkeypatch, counted):
    block_rows(130)
    monkeypatch.setattr("gpuctx.summaries.counts.tally.SAMPLED_ROWS", 1)
    matrix = np.random.default_rng(0).integers(0, 9, (390, 2))
    decision = np.where(np.arange(390) < counted, matrix[::-1, 0] % 3, np.nan)
    assert summary(xp, gx.partition(xp.context(matrix, decision))) == expected_of(matrix, decision)


def test_adding_unlike_tables_is_refused():
    numbers = gx.partition({"a": [1, 2]})
    with pytest.raises(gx.InputError, match="differ in their columns: a, b"):
        numbers + gx.partition({"b": [1, 2]})
    with pytest.raises(gx.InputError, match="'a' holds int64 and text"):
        numbers + gx.partition({"a": ["1", "two"]})
    assert (numbers + gx.partition({"a": [True]}) + gx.partition({"a": [2.0]})).sizes.tolist() == [
        2,
        2,
    ]


def test_indicator_product_is_the_dense_one_hot_product(xp):
    generator, library = np.random.default_rng(0), xp.place.xp
    labels = generator.integers(0, 7, 200, np.int32)
    decided = generator.integers(0, 3, 200, np.int32)
    chosen = kernels.choose(xp.place, 200, 1)
    product = Indicator(xp.array(labels), 7, chosen).T @ Indicator(xp.array(decided), 3, chosen)
    dense = library.matmul(xp.array(np.eye(7)[labels]).T, xp.array(np.eye(3)[decided]))
    assert (xp.host(product) == xp.host(dense)).all()


def test_keys_wider_than_a_word(xp):
    matrix = np.vstack([np.eye(70, dtype=bool), np.zeros(70, bool)])
    assert len(gx.partition(xp.context(matrix))) == 71


def test_counts_pass_a_byte(xp):
    classes = gx.partition(xp.context(np.ones((300, 3), np.uint8), np.ones(300, np.uint8)))
    assert summary(xp, classes) == [[0, 300, 300]]


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_counts_pass_float32(backend):
    ones = np.ones((2**24 + 3, 1), np.float32)
    classes = gx.partition(gx.Context(ones, ones[:, 0], backend=backend))
    assert classes.counts.tolist() == [[2**24 + 3]]


@pytest.mark.parametrize(("bits", "kind"), [(np.uint64, np.float64), (np.uint32, np.float32)])
def test_nans_are_one_class_and_zeros_another(xp, bits, kind):
    nan = np.array([np.nan], kind).view(bits)[0]
    nans = np.array([nan, nan + 1, nan + 77], bits).view(kind)
    values = np.concatenate([nans, -nans[:1], np.array([0.0, -0.0], kind)])
    assert xp.host(xp.context(values[:, None]).labels()).tolist() == [0, 0, 0, 0, 1, 1]


def test_infinity_is_a_level(xp):
    context = xp.context(np.array([[np.inf], [1.0], [-np.inf], [np.inf]]))
    assert xp.host(context.labels()).tolist() == [0, 1, 2, 0]


def layouts(matrix):
    yield matrix
    yield np.asfortranarray(matrix)
    yield np.repeat(np.repeat(matrix, 2, 0), 3, 1)[::2, ::3]
    yield matrix[::-1, ::-1].copy()[::-1, ::-1]
    yield np.pad(matrix, ((1, 1), (3, 2)))[1:-1, 3:-2]


@pytest.mark.parametrize("width", [0, 1, 7, 63, 64, 65, 1000])
@pytest.mark.parametrize("kind", [bool, np.uint8, np.int64, np.float32])
def test_every_width_and_memory_order(xp, width, kind):
    generator = np.random.default_rng(width)
    patterns = generator.random((9, width)) < 0.5
    patterns[1] = patterns[0]
    patterns[1, -1:] ^= True
    matrix = patterns[generator.integers(0, 9, 300)].astype(kind)
    decision = generator.random(300) < 0.4
    expected = expected_of(matrix, decision)
    for view in layouts(matrix):
        view.flags.writeable = False
        assert summary(xp, gx.partition(xp.context(view, decision))) == expected
        assert (view == matrix).all()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [bool, np.int32, np.float64])
def test_views_of_device_arrays(kind):
    import cupy

    matrix = np.random.default_rng(0).integers(0, 2, (12, 200))[np.arange(400) % 12].astype(kind)
    device = cupy.asarray(matrix)
    for span in np.s_[::2, ::3], np.s_[::-1, ::-1], np.s_[1:, 3:67], np.s_[:, 5:6]:
        for source in device, cupy.asfortranarray(device):
            labels = gx.Context(source[span]).labels().get()
            assert (labels == gx.Context(matrix[span]).labels()).all()
            expected = np.atleast_2d(np.cov(matrix[span].T))
            np.testing.assert_allclose(
                gx.covariance(source[span]).matrix.get(), expected, atol=1e-12
            )


@pytest.mark.parametrize("width", [1, 5, 64, 70])
def test_bool_bytes_other_than_0_and_1(xp, width):
    generator = np.random.default_rng(0)
    choices = np.array([0, 0, 1, 2, 128, 255], np.uint8)
    odd = generator.choice(choices, (6, width))[np.arange(90) % 6]
    decided = generator.choice(choices, 90)
    odd[::2] = np.where(odd[::2], 7, 0)
    for order in "CF":
        context = xp.context(np.array(odd, order=order).view(bool), decided.view(bool))
        assert summary(xp, gx.partition(context)) == expected_of(odd != 0, decided != 0)
    for weights in None, np.ones(90, int):
        found = gx.covariance(xp.context(odd.view(bool), weights=weights)).matrix
        np.testing.assert_allclose(xp.host(found), np.atleast_2d(np.cov(odd.T != 0)), atol=1e-14)


@pytest.mark.parametrize(
    "columns", [[70, 3, 4, 5], list(range(0, 80, 2)), [2, 79], [*range(30), *range(31, 80)]]
)
@pytest.mark.parametrize("kind", [bool, np.int16])
def test_some_columns_of_a_matrix(xp, columns, kind):
    generator = np.random.default_rng(1)
    matrix = generator.integers(0, 3, (15, 80))[generator.integers(0, 15, 200)].astype(kind)
    decision = generator.random(200) < 0.5
    context = xp.context(matrix, decision).select([f"a{j}" for j in columns])
    assert summary(xp, gx.partition(context)) == expected_of(matrix[:, columns], decision)
    np.testing.assert_allclose(
        xp.host(gx.covariance(context).matrix), np.cov(matrix[:, columns].T), atol=1e-13
    )


def test_a_missing_decision_is_left_out_and_counted(xp):
    decision = np.array([np.nan, 1, 0, np.nan, 1])
    context = xp.context(
        np.array([[7], [1], [1], [1], [2]]), decision, weights=np.array([4, 1, 1, 2, 1])
    )
    classes = gx.partition(context)
    assert summary(xp, classes) == [[1, 2, 1], [4, 1, 1]]
    assert classes.left_out == 6
    assert xp.host(context.labels()).tolist() == [-1, 0, 0, -1, 1]
    assert "6 rows with a missing decision" in gx.evidence(classes).notes[0]


def test_every_decision_missing_is_an_error(xp):
    with pytest.raises(gx.InputError, match="every row misses a decision"):
        gx.partition(xp.context(np.eye(2), np.array([np.nan, np.nan])))


def test_several_decisions(xp):
    data = {"a": np.array([0, 0, 1, 1]), "d": np.array([1, 0, 1, 1]), "e": ["y", "x", "y", None]}
    classes = gx.partition(xp.context(data, ["d", "e"]))
    assert classes.outcomes == (("d", True), ("e", "x"), ("e", "y"))
    assert summary(xp, classes) == [[0, 2, 1, 1, 1], [2, 1, 1, 0, 1]]


def test_a_matrix_of_decisions(xp):
    generator = np.random.default_rng(0)
    decisions, groups = generator.random((1500, 70)) < 0.5, generator.integers(0, 3, 1500)
    groups[:3] = 0, 1, 2
    classes = gx.partition(xp.context(groups[:, None], decisions))
    assert classes.outcomes[69] == ("d69", True)
    assert (xp.host(classes.counts) == [decisions[groups == g].sum(0) for g in range(3)]).all()


@pytest.mark.parametrize("length", [300, 5000])
def test_too_many_decision_values(xp, block_rows, length):
    block_rows(length)
    matrix, prices = np.zeros((1001, 1), bool), np.arange(1001) * 0.37
    assert len(gx.partition(xp.context(matrix[1:], prices[1:])).outcomes) == 1000
    with pytest.raises(gx.InputError, match="over 1,000 distinct values"):
        gx.partition(xp.context(matrix, prices))
    assert gx.pca(xp.context(prices[:, None], prices)).rank == 1


def test_results_cannot_change_a_partition():
    classes = gx.partition(gx.Context([[0], [1], [1]], [True, False, True]))
    for array in classes.counts, classes.first_rows, classes.sizes, gx.evidence(classes)["hits"]:
        array[...] = 9
    restored = pickle.loads(pickle.dumps(classes))
    assert np.column_stack([restored.first_rows, restored.counts]).tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("spread", [5, 400, 2**20])
def test_a_large_table_equals_sorting(backend, spread):
    generator, rows = np.random.default_rng(spread), 2_500_001
    matrix, decision = generator.integers(0, spread, (rows, 2)), generator.integers(0, 3, rows)
    _, firsts, labels = np.unique(matrix @ [spread, 1], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    expected = np.bincount(labels * 3 + decision, minlength=3 * len(firsts)).reshape(-1, 3)[order]
    place = gx.runtime.backend.gpu() if backend == "cuda" else gx.runtime.backend.HOST
    for data in [matrix, place.put(matrix)] if place.is_cuda else [matrix]:
        classes = gx.partition(gx.Context(data, decision, backend=backend))
        assert (gx.runtime.backend.to_host(classes.first_rows) == firsts[order]).all()
        assert (gx.runtime.backend.to_host(classes.counts) == expected).all()


def test_duckdb_agrees_on_a_real_table(public):
    duckdb = pytest.importorskip("duckdb")
    path, names = public("tables/titanic-passengers.csv"), ["Pclass", "Sex", "Age", "Embarked"]
    query = f"""select min(n), count(*), sum(Survived) from
        (select row_number() over () - 1 as n, * from read_csv(?))
        group by {",".join(names)} order by 1"""
    classes = gx.partition(gx.read(path, "Survived"), names)
    found = np.column_stack([classes.first_rows, classes.sizes, classes.counts])
    assert found.tolist() == list(map(list, duckdb.execute(query, [str(path)]).fetchall()))


@pytest.mark.parametrize(
    ("name", "decision", "options", "classes"),
    [
        ("mushrooms.csv", "type", {}, 8124),
        ("zoo.data", "a17", {"header": False, "ignore": "a0"}, 59),
        ("lymphography.data", "class", {}, 148),
        ("kr-vs-kp.csv", "target", {}, 3196),
        ("tic-tac-toe.data", "a9", {"header": False}, 958),
        ("house-votes-84.data", "a0", {"header": False}, 342),
        ("breast-cancer.csv", "a9", {"header": False}, 266),
        ("Titanic-freq.csv", "Survived", {"weights": "Freq"}, 14),
    ],
)
def test_known_numbers_of_classes(public, name, decision, options, classes):
    assert len(gx.partition(gx.read(public(f"tables/{name}"), decision, **options))) == classes


def test_many_levels_merge_as_few_do(monkeypatch, block_rows):
    whole = np.random.default_rng(0).integers(-9, 9, (4, 400))
    data = {
        "real": np.where(whole[0] == 3, np.nan, whole[0] * -0.5),
        "single": (whole[1] / 3).astype(np.float32),
        "large": pa.array(whole[2] << 55, mask=whole[2] == 1),
        "day": pa.array(whole[3].astype("datetime64[D]"), mask=whole[3] == 2),
    }

    def results():
        context = gx.Context(data, whole[0] + whole[1] > 0)
        return gx.evidence(context).to_arrow()["condition"], gx.analyze(context).to_json()

    block_rows(50)
    expected = results()
    monkeypatch.setattr("gpuctx.encoding.levels.MANY_VALUES", 2)
    assert results() == expected
