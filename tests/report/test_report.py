"""The page, in a real browser, and the plots."""

import html
import io
import shutil

import matplotlib.figure
import numpy as np
import pytest
from hypothesis import given, settings
from oracle import examples
from rich.cells import cell_len

import gpuctx as gx
from gpuctx.report.elements import Interval
from gpuctx.results.text import share

HOSTILE = ["<script>alert(1)</script>", "[red]", "$x_$", "=1+1", '"><img src=x onerror=alert(1)>']


def hostile_analysis():
    generator = np.random.default_rng(0)
    codes = generator.integers(0, 5, (5, 600))
    data = {name: np.array(HOSTILE)[column] for name, column in zip(HOSTILE, codes, strict=True)}
    decided = np.where(generator.random(600) < 0.8, codes[2], codes[0])
    return gx.analyze(
        gx.Context({**data, "</title>$y^$": np.array(HOSTILE)[decided]}, "</title>$y^$")
    )


@pytest.fixture
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield launched
        launched.close()


def test_the_page_in_a_browser(browser, tmp_path):
    analysis = hostile_analysis()
    events = []
    page = browser.new_page(viewport={"width": 380, "height": 800})
    analysis.to_html(path := tmp_path / "report.html")
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda what: events.append(what))
    page.on(
        "request", lambda request: request.url.startswith("data:") or events.append(request.url)
    )
    page.goto(path.as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "Verdict", "What was done to the data", "Attributes that matter", "The strongest evidence",
        "Calibration and lift", "Redundancy", "Rough sets", "Settings",
    ]  # fmt: skip
    assert (
        page.locator("script").count(),
        page.locator("img").count(),
        page.locator("svg").count(),
    ) == (1, 0, 8)
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert {"$x_$", "[red]", "=1+1"} <= set(page.locator("#section-3 svg text").all_text_contents())

    table = page.locator("#section-3 table")
    assert sorted(table.locator("td:first-child").all_inner_texts()) == sorted(HOSTILE)
    gains = sorted(round(gain, 3) for gain in analysis.importance["gain"])
    for expected in gains, gains[::-1]:
        table.get_by_role("button", name="gain").click()
        assert list(map(float, table.locator("td:nth-child(2)").all_inner_texts())) == expected
    table = page.locator("#section-4 table").first
    table.get_by_role("button", name="objects").click()
    sizes = [int(text) for text in table.locator("td:nth-child(3)").all_inner_texts()]
    assert sizes == sorted(sizes) and len(set(sizes)) > 1
    assert events == [path.as_uri()]

    page.set_content(analysis._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text() == "What bears on </title>$y^$"


def test_text_stays_text_without_a_browser():
    analysis = hostile_analysis()
    page = analysis.to_html()
    assert "<script>alert" not in page and "<img" not in page and "://" not in page
    assert all(name in html.unescape(page) and name in str(analysis) for name in HOSTILE[:4])


def test_the_page_is_small_whatever_the_input():
    generator = np.random.default_rng(0)
    names = [f'{"<客户&" * 500}"{column}' for column in range(300)]
    matrix = generator.integers(0, 4, (2000, 150))[:, [*range(150)] * 2]
    analysis = gx.analyze(
        gx.Context(matrix, matrix[:, :3] @ [1, 4, 16], names=names, nominal=names[:5]),
        attributes=names[::5],
    )
    page = analysis.to_html()
    assert len(page.encode()) < 2 * 10**6 and "Cut short: showing the first 15 of 60 rows" in page
    assert max(map(cell_len, str(analysis).splitlines())) <= 80


@settings(max_examples=12)
@given(examples())
def test_any_table_gets_a_page(example):
    for decision in example.decision, None:
        page = gx.analyze(gx.Context(example.columns, decision, weights=example.weights)).to_html()
        assert "<h2>Verdict</h2>" in page


def test_the_call_reproduces_the_analysis(titanic_file):
    context = gx.read(titanic_file, "survived", weights="people").select(["sex", "class"])
    analysis = gx.analyze(context, "Yes", attributes=["sex"])
    assert eval(analysis.call, {"gx": gx}).to_json() == analysis.to_json()
    assert (
        gx.analyze(gx.Context(np.eye(2), np.arange(2))).call
        == "gx.analyze(gx.Context(data, decision=decision))"
    )


@pytest.mark.parametrize("name", gx.plot.__all__)
def test_plots_take_and_return_axes(name):
    ax = (figure := matplotlib.figure.Figure()).add_subplot()
    assert getattr(gx.plot, name)(hostile_analysis(), ax) is ax and ax.has_data()
    figure.savefig(io.BytesIO(), format="png")  # which would fail if $x_$ were taken for a formula


def test_the_forest_shows_zero_and_infinity(xp):
    context = xp.context(np.repeat([0, 1, 2], 10)[:, None], np.arange(30) > 14)
    ax = gx.plot.forest(gx.evidence(context), matplotlib.figure.Figure().add_subplot())
    places = dict(
        zip((text.get_text() for text in ax.get_xticklabels()), ax.get_xticks(), strict=True)
    )
    assert sorted(ax.collections[-1].get_offsets()[:, 0]) == [places["0"], 1, places["∞"]]
    assert ax.get_xscale() == "log"


def test_calibration_and_lift_count_the_held_out_objects(xp):
    a = np.arange(4000) % 4
    analysis = gx.analyze(xp.context({"a": a}, np.random.default_rng(0).random(4000) < a / 4 + 0.1))
    (bins,) = analysis.held_out.bins
    assert sum(bins.objects) == analysis.held_out.rows
    assert bins.predicted == pytest.approx([0.1, 0.35, 0.6, 0.85], abs=0.04)
    (curve, _) = gx.plot.lift(analysis, matplotlib.figure.Figure().add_subplot()).lines
    assert curve.get_ydata()[[0, -1]] == pytest.approx([0.85 / 0.475, 1], abs=0.12)
    with pytest.raises(gx.InputError, match="no held out to plot"):
        gx.plot.lift(gx.analyze(np.eye(2)))
    with pytest.raises(gx.InputError, match="takes the result of analyze, not PCA"):
        gx.plot.biplot(gx.pca(np.eye(2)))


def said(analysis):
    return " ".join(str(analysis).split())


def test_the_verdict_on_one_outcome_names_what_bears_on_that_outcome(xp):
    a, b = np.random.default_rng(0).integers(0, 2, (2, 2000))
    analysis = gx.analyze(xp.context({"a": a, "b": b}, np.where(b, 2, a)), 2)
    assert (analysis.selected_for_outcome, set(analysis.selected)) == (("b",), {"a", "b"})
    assert "What matters most for 2, in the order chosen: b." in said(analysis)


def test_the_verdict_names_a_strong_attribute_that_cannot_be_selected():
    group = np.arange(9000) % 300
    analysis = gx.analyze(gx.Context({"g": group}, group % 7 < 3, nominal="g"))
    assert "too many values to be selected: g." in said(analysis)
    assert "With the 1 attribute that it took" in said(analysis)
    (line,) = [line for line in str(analysis).splitlines() if line.startswith("g  ")]
    assert len(line.split()) == 3  # it has a gain and a significance, but no linear share


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((4.76, 6.88), "4.7–6.9"),
        ((1.0309, 1.0492), "1.03–1.05"),
        ((1.25091, 1.25109), "1.2509–1.2511"),
        ((0.0, np.inf), "0–inf"),
        ((np.nan, np.nan), "nan–nan"),
    ],
)
def test_an_interval_is_rounded_outwards(ends, text):
    assert str(Interval(*ends)) == text


def test_a_share_near_one_is_not_rounded_to_it():
    assert [share(p) for p in (0.9999, 0.9999999, 1.0)] == ["99.99%", "99.99999%", "100.0%"]


def test_a_long_call_with_numpy_settings_stays_whole():
    generator = np.random.default_rng(0)
    data = {f"measurement {at}": generator.random(99) for at in range(120)}
    data |= {"y": np.arange(99) % 3, "name": np.arange(99)}
    context = gx.discretize(gx.Context(data, "y", ignore={"name"}))
    analysis = gx.analyze(context, np.int64(2), attributes=np.array(context.attributes[:2]))
    code = html.unescape(analysis.to_html().split("<code>")[1].split("</code>")[0])
    assert eval(code, {"gx": gx, "data": data}).to_json() == analysis.to_json()


def test_long_formulas_and_commas_in_values_are_shown():
    numbers = np.random.default_rng(0).random((400, 8))
    data = dict(zip("abcdefgh", numbers.T, strict=True)) | {"total": numbers.sum(axis=1)}
    assert "+ … (8 columns in all" in said(gx.analyze(data))
    values = np.array(["x, y", "x,y"])[np.arange(400) % 2]
    rules = said(gx.analyze(gx.Context({"v": values}, values == "x,y"))).split("rules that")
    assert "v = x,y" in rules[1] and "v = x, y" in rules[2]


def test_a_cut_decision_claims_no_number_of_values():
    analysis = gx.analyze(gx.Context({"a": np.arange(99) % 2}, np.arange(99.0)))
    assert [column.values for column in analysis.columns] == [2, None]


def test_the_commonest_outcomes_are_drawn():
    decision = np.repeat(np.arange(9), np.arange(1, 10) ** 2 * 20)
    analysis = gx.analyze(gx.Context({"a": decision // 2}, decision))
    legend = gx.plot.lift(analysis, matplotlib.figure.Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list("2345678")
