"""Non-negative logistic weights, by Newton's method."""

import numpy as np

from gpuctx.runtime.backend import Array, namespace

PENALTY = 1.0
MOST_STEPS = 100
SETTLED = 1e-7  # nats for each object that another step would gain


def log_softmax(scores: Array) -> Array:
    """Normalise each column of scores."""
    xp = namespace(scores)
    scores = xp.reshape(xp.reshape(scores, (-1,)), scores.shape)  # so that rows are contiguous
    scores = scores - xp.max(scores, axis=0)
    return scores - xp.log(xp.sum(xp.exp(scores), axis=0))


def fit_weights(
    features: np.ndarray, offsets: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the w ≥ 0 that minimises the log-loss of softmax(offsets + w · features) + ‖w‖²/2.

    `features` is terms × decision values × objects.
    """
    terms, size, length = features.shape
    # Measured from each object's own value, only the others count, and the gradient is their mean.
    objects, others = np.arange(length), (values + np.arange(1, size)[:, None]) % size
    features = features[:, others, objects] - features[:, values, objects][:, None, :]
    flat = np.ascontiguousarray(features).reshape(terms, -1)
    offsets = offsets[others] - offsets[values]
    features = flat.reshape(features.shape)

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.vstack([np.zeros(length), offsets + (w @ flat).reshape(-1, length)]))
        return float(PENALTY * w @ w / 2 - logs[0] @ weights), np.exp(logs[1:])

    w = np.zeros(terms)
    reached, chances = loss(w)
    for _ in range(MOST_STEPS):
        gradient = flat @ (chances * weights).reshape(-1) + PENALTY * w
        if not len(free := np.flatnonzero((w > 0) | (gradient < 0))):
            break
        hessian = _covariance(features[free], chances, weights) + PENALTY * np.eye(len(free))
        step = np.zeros(terms)
        step[free] = (
            _nonnegative_minimum(hessian, hessian @ w[free] - gradient[free], w[free]) - w[free]
        )
        if (promised := float(-gradient @ step)) <= SETTLED * min(weights.sum(), 2**16):
            return w + step
        for halvings in range(30):
            tried, chances = loss(w + step / 2**halvings)
            if tried <= reached - 1e-4 * promised / 2**halvings:
                break
        w, reached = w + step / 2**halvings, tried
    return w


def _covariance(features: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the features' covariances, and overwrite the features."""
    if len(chances) == 1:  # two values, whose variance is p(1 − p)
        chances, means = chances * (1 - chances), np.zeros((len(features), 0))
    else:
        means = np.einsum("tvn,vn->tn", features, chances * np.sqrt(weights))
    spread = features.reshape(len(features), -1)
    spread *= np.sqrt(chances * weights).reshape(-1)
    return np.asarray(spread @ spread.T - means @ means.T)


def _nonnegative_minimum(hessian: np.ndarray, target: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return the x ≥ 0 that minimises x·Hx/2 − target·x, or failing that a lower x than `start`.

    Variables on the wrong side are swapped in and out in blocks, which takes a few solves. That
    can cycle, and then one sweep of coordinate descent makes sure of some progress.
    """
    free = np.ones(len(start), bool)
    for _ in range(30):
        x = np.zeros(len(start))
        x[free] = np.linalg.solve(hessian[np.ix_(free, free)], target[free])
        wrong = np.where(free, x < 0, hessian @ x < target)
        if not wrong.any():
            return x
        free ^= wrong
    x = start.copy()
    for j in range(len(x)):
        x[j] = max(0.0, x[j] + (target[j] - hessian[j] @ x) / hessian[j, j])
    return x
