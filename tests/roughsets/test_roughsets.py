import itertools
import math
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuctx as gx
from gpuctx.kernels import portable
from gpuctx.roughsets import exhaustive
from gpuctx.roughsets.dependency import shuffled_dependency


class Brute:
    """Every subset of a small table's attributes, by the definitions."""

    def __init__(self, matrix, decision, weights):
        self.matrix, self.decision, self.weights = matrix, decision, weights
        self.all = tuple(range(matrix.shape[1]))
        self.subsets = [
            s for n in range(len(self.all) + 1) for s in itertools.combinations(self.all, n)
        ]

    def __repr__(self):
        return repr(vars(self))

    def context(self, xp):
        return xp.context(self.matrix, self.decision, weights=self.weights)

    def groups(self, subset):
        rows, found = list(map(tuple, self.matrix.tolist())), defaultdict(Counter)
        decided = rows if self.decision is None else self.decision.tolist()
        for row, value, weight in zip(rows, decided, self.weights.tolist(), strict=True):
            found[tuple(row[j] for j in subset)][value] += weight
        return found.values()

    def dependency(self, subset):
        return Fraction(
            sum(g.total() for g in self.groups(subset) if len(g) == 1), int(self.weights.sum())
        )

    def likelihood(self, subset):
        """Return exp(−N · H(decision | subset)), exactly."""
        return math.prod(
            Fraction(n, g.total()) ** n for g in self.groups(subset) for n in g.values()
        )

    def minimal(self, suffices):
        enough = [set(subset) for subset in self.subsets if suffices(subset)]
        return [names(sorted(s)) for s in enough if not any(other < s for other in enough)]


def names(columns):
    return tuple(f"a{j}" for j in columns)


@st.composite
def tables(draw):
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, width = generator.integers(1, 30), generator.integers(0, 7)
    matrix = generator.integers(0, generator.integers(1, 4, width) + 1, (rows, width))
    matrix = matrix[generator.integers(0, rows, rows)]
    noisy = (matrix[:, :2].sum(1) + (generator.random(rows) < 0.2)) % 3
    decision = draw(st.sampled_from([noisy, matrix[:, 1:4].sum(1) % 2, None]))
    return Brute(matrix, decision, generator.integers(1, 4, rows))


@given(tables())
def test_reducts_and_the_core_equal_brute_force(xp, table):
    classes, whole = gx.partition(table.context(xp)), table.dependency(table.all)
    expected = table.minimal(lambda subset: table.dependency(subset) == whole)
    assert gx.reducts(classes) == expected
    assert gx.reduct(classes) in expected
    assert gx.core(classes) == tuple(sorted(set.intersection(*map(set, expected))))
    assert gx.dependency(classes) == float(whole)
    assert gx.dependency(classes, names(table.all[::2])) == float(table.dependency(table.all[::2]))


@given(tables())
def test_an_entropy_reduct_keeps_the_entropy_exactly(xp, table):
    whole = table.likelihood(table.all)
    expected = table.minimal(lambda subset: table.likelihood(subset) == whole)
    assert gx.reduct(table.context(xp), measure="entropy") in expected


@given(tables(), st.sampled_from([0.1, 0.37, 1.0]), st.sampled_from(["dependency", "entropy"]))
def test_a_reduct_within_epsilon_is_minimal(xp, table, epsilon, measure):
    def level(subset):
        return (
            table.dependency(subset)
            if measure == "dependency"
            else math.log(table.likelihood(subset))
        )

    needed = level(table.all) - epsilon * (level(table.all) - level(())) - 1e-11
    expected = table.minimal(lambda subset: level(subset) >= needed)
    assert gx.reduct(table.context(xp), measure=measure, epsilon=epsilon) in expected


def test_the_measures_differ_on_an_inconsistent_table():
    context = gx.Context(
        {"a": [0, 0, 1, 1]}, [0, 1, 0, 1], weights=[10**6, 10**6, 10**6, 10**6 + 1]
    )
    assert (gx.reduct(context), gx.reduct(context, measure="entropy")) == ((), ("a",))


@pytest.mark.parametrize(
    ("name", "decision", "options", "gamma", "count", "shortest", "core"),
    [
        ("mushrooms.csv", "type", {}, 1, 292, 4, 0),
        ("zoo.data", "a17", {"header": False, "ignore": "a0"}, 1, 33, 5, 2),
        ("lymphography.data", "class", {}, 1, 424, 6, 0),
        ("kr-vs-kp.csv", "target", {}, 1, 4, 29, 27),
        ("tic-tac-toe.data", "a9", {"header": False}, 1, 9, 8, 0),
        ("house-votes-84.data", "a0", {"header": False}, 1, 3, 9, 7),
        ("breast-cancer.csv", "a9", {"header": False}, 273 / 286, 1, 8, 8),
    ],
)
@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_known_reducts(public, backend, name, decision, options, gamma, count, shortest, core):
    path = public(f"tables/{name}")
    context = gx.read(path, decision, backend=backend, **options)
    found = gx.reducts(context)
    assert (gx.dependency(context), len(found), len(found[0])) == (gamma, count, shortest)
    assert len(gx.core(context)) == core
    assert gx.reduct(context) in found
    on_cpu = gx.read(path, decision, backend="cpu", **options)
    for choose in gx.reduct, gx.select_attributes:
        assert choose(context) == choose(on_cpu)


def test_odor(public):
    assert gx.dependency(gx.read(public("tables/mushrooms.csv"), "type"), "odor") == 4596 / 8124


def test_too_many_reducts(public):
    with pytest.raises(gx.InputError, match="over 10,000 reducts; use reduct"):
        gx.reducts(gx.read(public("tables/lung-cancer.data"), "a0", header=False))


def test_the_limit_is_exact_and_large_tables_are_refused(monkeypatch):
    context = gx.Context(np.repeat(np.eye(3, 2, dtype=int), 3, axis=1))
    assert len(gx.reducts(context, limit=9)) == 9
    with pytest.raises(gx.InputError, match="over 8 reducts"):
        gx.reducts(context, limit=8)
    for bound in "TESTED_CLASSES_FOR_EACH_REDUCT", "MOST_CLASSES_FOR_REDUCTS":
        monkeypatch.setattr(exhaustive, bound, 1)
        with pytest.raises(gx.InputError, match=r"too large .* use reduct"):
            gx.reducts(context)


@pytest.mark.parametrize("seed", range(20))
def test_xor_among_noise(xp, seed):
    generator = np.random.default_rng(seed)
    matrix = generator.random((400, 30)) < 0.5
    a, b = sorted(generator.choice(30, 2, replace=False))
    classes = gx.partition(xp.context(matrix, matrix[:, a] ^ matrix[:, b]))
    assert gx.reduct(classes) == tuple(
        sorted(gx.select_attributes(classes), key=lambda n: int(n[1:]))
    )
    assert gx.reduct(classes) == names([a, b])


def test_ties_go_to_the_earliest_column(xp):
    codes = np.random.default_rng(0).integers(0, 5, 300)
    context = xp.context(np.column_stack([codes * 0, 4 - codes, codes, codes * 2 % 5]), codes % 2)
    assert gx.reduct(context) == gx.select_attributes(context) == ("a1",)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_large_table(backend):
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, 4, (300_000, 40), np.uint8)
    context = gx.Context(matrix, matrix[:, [3, 9, 17, 31]].sum(1) > 6, backend=backend)
    assert gx.reduct(context) == gx.reduct(context, measure="entropy") == names([3, 9, 17, 31])
    noise = generator.random(300_000) < 0.5
    found = gx.reduct(classes := gx.partition(gx.Context(matrix, noise, backend=backend)))
    assert found == gx.reduct(gx.Context(matrix, noise, backend="cpu"))
    assert gx.dependency(classes, found) == 1 and gx.core(classes.select(found)) == found


def test_shuffled_dependency_is_the_mean_over_all_shuffles():
    groups, decision = {"a": [0, 0, 0, 1, 1, 2]}, [0, 0, 0, 1, 1, 2]
    shuffles = set(itertools.permutations(decision))
    mean = np.mean([gx.dependency(gx.Context(groups, np.array(order))) for order in shuffles])
    assert shuffled_dependency(gx.partition(gx.Context(groups, decision))) == pytest.approx(mean)


@pytest.mark.parametrize("function", [gx.dependency, gx.core, gx.reduct, gx.reducts])
def test_uncut_real_numbers_earn_a_warning(function):
    context = gx.Context({"x": np.arange(50) / 7}, np.arange(50) % 2)
    with pytest.warns(UserWarning, match="in x make nearly every row a class"):
        function(context)
    assert gx.dependency(gx.discretize(context)) == 0


def test_bad_arguments():
    context = gx.Context(np.eye(2), [0, 1])
    for function, options in [
        (gx.reduct, {"measure": "gini"}),
        (gx.reduct, {"epsilon": -0.1}),
        (gx.reducts, {"limit": 0}),
    ]:
        with pytest.raises(gx.InputError, match=next(iter(options))):
            function(context, **options)


def test_four_of_nine_attributes_decide(xp):
    matrix = np.random.default_rng(0).integers(0, 3, (900, 9))
    context = xp.context(matrix, matrix[:, [1, 4, 6, 7]].sum(axis=1) > 4)
    assert gx.reduct(context) == ("a1", "a4", "a6", "a7")


def test_rounding_in_large_counts_breaks_no_tie(xp, monkeypatch):
    def as_if_fused(rows, offsets, widths):
        """A GPU's fused multiply-add leaves about an ulp of n ln n where the entropy is 0."""
        return portable.entropies(rows, offsets, widths) - 1e-7 * np.arange(len(offsets))

    monkeypatch.setattr(portable, "KERNELS", replace(portable.KERNELS, entropies=as_if_fused))
    weights = np.array([9203070, 9108960, 6478570, 7924910])
    data = {"a": np.arange(4) // 2, "b": np.arange(4)}
    assert gx.reduct(xp.context(data, np.arange(4) > 1, weights=weights)) == ("a",)
