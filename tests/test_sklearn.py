import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuctx.sklearn import EvidenceClassifier, EvidenceEncoder, ReductSelector


# scikit-learn's own test of a target casts NaN to an integer.
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast:RuntimeWarning:sklearn")
@parametrize_with_checks([EvidenceClassifier(), EvidenceEncoder(), ReductSelector()])
def test_estimator_checks(estimator, check):
    assert check(estimator) is None


def shop(rows=600):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "colour": generator.choice(["red", "green", "blue", None], rows),
            "day": pd.Timestamp("2020-01-01"),
            "noise": generator.normal(size=rows),
            "size": pd.Categorical(generator.choice(["S", "L"], rows)),
        }
    )
    return frame, np.where((frame["colour"] == "red") & (frame["size"] == "L"), "sold", "kept")


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_pipelines_on_dataframes(output):
    frame, labels = shop()
    for steps in (
        (ReductSelector(), EvidenceClassifier()),
        (EvidenceEncoder(), LogisticRegression()),
    ):
        pipeline = make_pipeline(*steps).set_output(transform=output)
        assert cross_val_score(pipeline, frame, labels, cv=3).min() > 0.98
        pipeline.fit(frame, labels)
        assert_allclose(
            pipeline.predict_proba(frame[frame.columns[::-1]]), pipeline.predict_proba(frame)
        )
        with pytest.raises(ValueError, match="missing:\n- size"):
            pipeline.predict(frame.drop(columns="size"))
    assert ReductSelector().fit(frame, labels).get_feature_names_out().tolist() == [
        "colour",
        "size",
    ]


def test_the_encoder_gives_log_ls():
    sexes = np.repeat(["f", "m", "f", "m"], [344, 367, 126, 1364])[:, None]
    encoder = EvidenceEncoder().fit(sexes, np.arange(2201) < 711)
    found = encoder.transform([["f"], ["m"], ["?!"]])[:, 0]
    assert_allclose(found, np.log([5.7214297, 0.5638562, 1]), atol=0.02)


def test_the_encoder_does_not_leak_a_rows_own_label():
    generator = np.random.default_rng(0)
    codes, labels = generator.integers(0, 500, (2000, 1)), generator.integers(0, 2, 2000)
    encoder = EvidenceEncoder(nominal=0)
    assert roc_auc_score(labels, encoder.fit_transform(codes, labels)) < 0.55
    assert roc_auc_score(labels, encoder.transform(codes)) > 0.7


def test_the_encoder_names_a_column_for_each_class():
    frame, _ = shop(60)
    encoded = (
        EvidenceEncoder()
        .set_output(transform="pandas")
        .fit_transform(frame[["size"]], np.arange(60) % 3)
    )
    assert encoded.columns.tolist() == ["size_0", "size_1", "size_2"]


@pytest.mark.parametrize("outcomes", [2, 3])
def test_arrays_on_a_device(xp, outcomes):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(300, 4))
    y = np.digitize(X[:, 1] + generator.normal(0, 0.3, 300), [0, 1][: outcomes - 1])
    there, labels = xp.array(X), xp.array(y)
    for estimator, methods in [
        (EvidenceClassifier, ["predict", "predict_proba"]),
        (EvidenceEncoder, ["transform"]),
        (ReductSelector, ["transform"]),
    ]:
        ours, theirs = estimator(backend=xp.backend).fit(there, labels), estimator().fit(X, y)
        for method in methods:
            assert_allclose(xp.host(getattr(ours, method)(there)), getattr(theirs, method)(X))
            with pytest.raises(ValueError, match="3 features"):
                getattr(ours, method)(there[:, :3])
    encoded = EvidenceEncoder().fit_transform(there, labels)
    assert_allclose(xp.host(encoded), EvidenceEncoder().fit_transform(X, y))
    model = EvidenceClassifier().fit(there, labels)
    assert model.score(there, labels) == (model.predict(X) == y).mean()
