"""The classifier's held-out log-loss on real tables, beside three of scikit-learn's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gpuctx as gx
from bench.tables import PUBLIC_DATA

TABLES = PUBLIC_DATA / "tables"
FOLDS = 5
# The decision, and the ids. A file whose columns go by number has no header.
COLUMNS: dict[str, tuple[Any, list[Any]]] = {
    "breast-cancer-wisconsin.data": (10, [0]),
    "breast-cancer.csv": (9, []),
    "car.data": (6, []),
    "dermatology.data": ("Classification", []),
    "house-votes-84.data": (0, []),
    "iris.data": (4, []),
    "kr-vs-kp.csv": ("target", []),
    "lymphography.data": ("class", []),
    "mushrooms.csv": ("type", []),
    "nursery.data": ("assessment", []),
    "tic-tac-toe.data": (9, []),
    "titanic-passengers.csv": ("Survived", ["PassengerId", "Name"]),
    "wine.data": (0, []),
    "winequality-red.csv": ("quality", []),
    "zoo.data": (17, [0]),
}


def _predictions(frame: Any, labels: np.ndarray, train: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each model's probabilities for every row. Two peers get gpuctx's intervals."""
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.preprocessing import OneHotEncoder

    known = gx.Context(frame.iloc[train], pd.Categorical(labels[train]))
    yield gx.classifier(known).predict_proba(frame)

    cut = gx.discretize(frame, gx.discretize(known).cuts)
    codes = np.column_stack([cut.labels(name) for name in cut.attributes])
    bayes = CategoricalNB(min_categories=codes.max(axis=0) + 1)
    yield bayes.fit(codes[train], labels[train]).predict_proba(codes)
    ones = OneHotEncoder().fit_transform(codes)
    yield LogisticRegression(max_iter=2000).fit(ones[train], labels[train]).predict_proba(ones)

    numeric = np.array([kind.kind in "if" for kind in frame.dtypes])
    raw = codes.astype(float)
    raw[:, numeric] = frame.loc[:, numeric]
    few = ~numeric & (codes.max(axis=0) < 255)
    boosting = HistGradientBoostingClassifier(
        categorical_features=few, early_stopping=False, l2_regularization=1
    )
    yield boosting.fit(raw[train], labels[train]).predict_proba(raw)


def _losses(name: str) -> np.ndarray:
    import pandas as pd

    decision, ids = COLUMNS[name]
    header = None if isinstance(decision, int) else 0
    frame = pd.read_csv(
        TABLES / name, sep=";" if "winequality" in name else ",", header=header, na_values="?"
    )
    labels = pd.factorize(frame.pop(decision))[0]
    frame = frame.drop(columns=ids).rename(columns=str)
    shuffled = np.random.default_rng(0).permutation(len(labels))
    dealt, losses = shuffled[np.argsort(labels[shuffled], kind="stable")], np.zeros(4)
    for fold in range(FOLDS):
        held = dealt[fold::FOLDS]
        train = np.setdiff1d(dealt, held)
        for at, chances in enumerate(_predictions(frame, labels, train)):
            losses[at] -= np.log(chances[held, labels[held]].clip(1e-15)).sum()
    return losses / len(labels)


def accuracy() -> Iterator[str]:
    if not TABLES.exists():
        yield f"\nThe accuracy table needs the tables in {TABLES}; see docs/public-data.md"
        return
    yield "\n| table | gpuctx | `CategoricalNB` | logistic regression | gradient boosting |"
    yield "|---|--:|--:|--:|--:|"
    found = []
    for name in COLUMNS:
        found.append(_losses(name))
        yield f"| {Path(name).stem} | {' | '.join(f'{loss:.3f}' for loss in found[-1])} |"
    losses = np.array(found)
    yield f"| mean | {' | '.join(f'{loss:.3f}' for loss in losses.mean(axis=0))} |"
    wins = (losses[:, :1] < losses[:, 1:]).sum(axis=0)
    yield f"| gpuctx is better on | | {' | '.join(f'{n} of {len(losses)}' for n in wins)} |"
