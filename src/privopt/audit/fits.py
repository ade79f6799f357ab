"""Recovering secret bits from published regressions and other M-estimators.

At a minimiser, zero is a subgradient of the total loss. A person's term takes one of two known
values, by their bit, so that condition is linear in the bits whatever the loss. A convex loss has a
rising slope, so a prediction known to within r has a slope between those at -r and +r. Where the
loss is smooth that gives an equation; at a kink it gives two inequalities.
"""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from privopt.audit.propagation import Evidence, chances
from privopt.audit.reconstruction import Reconstruction, can_propagate, finite
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

Slope = Callable[[Floats, Floats], Floats]

HUBER_THRESHOLD = 1.345
SLOPES: dict[str, Slope] = {
    "squared": lambda prediction, response: prediction - response,
    "absolute": lambda prediction, response: np.sign(prediction - response),
    "huber": lambda prediction, response: (prediction - response).clip(
        -HUBER_THRESHOLD, HUBER_THRESHOLD
    ),
    "logistic": lambda prediction, response: expit(prediction) - (response > 0),
    "hinge": lambda prediction, response: np.where(
        response > 0, -1.0 * (prediction < 1), prediction > -1
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A published model, described for `reconstruct_from_fits`.

    It says that the coefficients θ minimise
    ``sum(loss(features @ θ, response)) + sum(l2 * θ**2 / 2 + l1 * abs(θ))``.

    Parameters
    ----------
    features : array-like of shape (n_people, n_features)
        The public features. Include a column of ones if the model has an intercept.
    coefficients : array-like
        The published coefficients, one for each feature.
    loss : str or callable, default "squared"
        "squared" (half the squared error), "absolute", "huber" (with threshold 1.345), "logistic"
        or "hinge". For any other convex loss, give its slope in the prediction as a function. The
        0.9 quantile is ``lambda prediction, response: (prediction > response) - 0.9``.
    response : array-like of shape (n_people,), optional
        A public response. The secret bit is then one more feature, whose coefficient comes last.
        By default, the secret bit is the response.
    l2, l1 : float or array-like, default 0
        The weight of each penalty: one number, or one for each coefficient. In scikit-learn,
        ``C`` is ``1 / l2``, and the lasso's ``alpha`` is ``l1 / n_people``.
    tolerance : float, default 1e-4
        How far rounding or early stopping may have moved a coefficient from the minimiser.

    Examples
    --------
    >>> features = np.array([[0.0, 1], [1, 1], [3, 1]])
    >>> published = np.linalg.lstsq(features, [1, 0, 1])[0].round(3)
    >>> fit = po.audit.Fit(features, published, "squared", tolerance=0.0005)
    >>> po.audit.reconstruct_from_fits(fit).bits.tolist()
    [1, 0, 1]
    """

    features: ArrayLike
    coefficients: ArrayLike
    loss: str | Slope = "squared"
    _: KW_ONLY
    response: ArrayLike | None = None
    l2: ArrayLike = 0.0
    l1: ArrayLike = 0.0
    tolerance: float = 1e-4


def reconstruct_from_fits(fits: Fit | Iterable[Fit]) -> Reconstruction:
    """Guess each person's secret bit from the coefficients of published models.

    Parameters
    ----------
    fits : Fit or list of Fit
        Models that were all fitted to the same people, in the same order. With m coefficients in
        all, n_people² × (n_people + m) may be at most 2³³, and n_people × m at most 50 million.

    Returns
    -------
    Reconstruction
        The guesses.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> secret, tables = rng.integers(2, size=40), rng.normal(size=(15, 40, 4))
    >>> fits = [po.audit.Fit(x, np.linalg.lstsq(x, secret)[0]) for x in tables]
    >>> po.audit.reconstruct_from_fits(fits).recovered(secret)
    1.0
    """
    listed = list(fits) if isinstance(fits, Iterable) else [fits]
    if not listed or not all(isinstance(fit, Fit) for fit in listed):
        raise InputError("fits must be one or more of privopt.audit.Fit(features, coefficients).")
    people = {finite("features", fit.features).shape[:1] for fit in listed}
    if len(people) > 1 or people & {(), (0,)}:
        raise InputError("Every fit's features must have one row for each of the same people.")
    count = sum(finite("coefficients", fit.coefficients).size for fit in listed)
    if not can_propagate(count, *people.pop()):
        raise InputError(
            "people² × (people + coefficients) may be at most 2³³, as with 1,000 people and 7,500 "
            "coefficients, and people × coefficients 50 million. Simulate fewer people."
        )
    low, high = map(np.vstack, zip(*map(_subgradients, listed), strict=True))
    middle, half = (high + low) / 2, (high - low) / 2
    width = half[:, :-1].sum(axis=1) / 2 + half[:, -1]
    narrow = width <= np.linalg.norm(middle[:, :-1], axis=1) / 2
    sides = np.vstack([high[~narrow], -low[~narrow]])
    evidence = Evidence(
        middle[narrow, :-1],
        -middle[narrow, -1],
        width[narrow] ** 2 / 3,
        sides[:, :-1],
        -sides[:, -1],
    )
    return Reconstruction(chances(evidence), "posterior")


def _subgradients(fit: Fit) -> tuple[Floats, Floats]:
    """`low` and `high`, with a row for each direction: low @ (bits, 1) ≤ 0 ≤ high @ (bits, 1)."""
    slope = fit.loss if callable(fit.loss) else SLOPES.get(str(fit.loss))
    if slope is None:
        raise InputError(
            f"loss must be a function or one of {', '.join(SLOPES)}, not {fit.loss!r}."
        )
    features, responses = _both_ways(fit)
    theta = finite("coefficients", fit.coefficients).ravel()
    if not 0 < len(theta) == features.shape[2]:
        raise InputError(
            f"A fit has {len(theta)} coefficients for {features.shape[2]} features. An intercept "
            "needs a column of ones, and with a public response the secret's coefficient is last."
        )
    l2, l1 = _weights("l2", fit.l2, theta), _weights("l1", fit.l1, theta)
    tolerance = _weights("tolerance", fit.tolerance, theta)
    directions = _directions(features.reshape(-1, len(theta)), mix=not l1.any())

    predictions, reach = features @ theta, np.abs(features) @ tolerance
    along = features @ directions
    ends = [
        finite("The loss's slope", slope(predictions + shift, responses))[..., None] * along
        for shift in (-reach, reach)
    ]
    least, most = (l2 * end + l1 * np.sign(end) for end in (theta - tolerance, theta + tolerance))
    penalty, play = (most + least) @ directions / 2, (most - least) @ np.abs(directions) / 2

    def linear(terms: Floats, constant: Floats) -> Floats:
        return np.column_stack([(terms[1] - terms[0]).T, terms[0].sum(axis=0) + constant])

    return linear(np.minimum(*ends), penalty - play), linear(np.maximum(*ends), penalty + play)


def _both_ways(fit: Fit) -> tuple[Floats, Floats]:
    """Everyone's features and response if their bit is 0, and if it is 1."""
    public = finite("features", fit.features)
    public = public.reshape(len(public), -1)
    bits = np.array([np.zeros(len(public)), np.ones(len(public))])
    if fit.response is None:
        return np.array([public, public]), bits
    response = finite("response", fit.response)
    if response.shape != (len(public),):
        raise InputError("response must hold one number for each row of the features.")
    return np.array([np.column_stack([public, bit]) for bit in bits]), np.array([response] * 2)


def _weights(name: str, given: ArrayLike, theta: Floats) -> Floats:
    weights = finite(name, given)
    if weights.shape not in ((), theta.shape) or (weights < 0).any():
        raise InputError(f"{name} must be at least 0: one number, or one for each coefficient.")
    return np.broadcast_to(weights, theta.shape)


def _directions(features: Floats, mix: bool) -> Floats:
    """Directions in which features are orthonormal, so that their units and overlap do not matter.

    An L1 penalty leaves a wide interval in each zero coefficient, which mixing would spread to all.
    """
    lengths = np.linalg.norm(features, axis=0)
    scales = np.diag(1 / np.where(lengths > 0, lengths, 1))
    if not mix or not lengths.any():
        return scales
    _, sizes, axes = np.linalg.svd(features @ scales, full_matrices=False)
    kept = sizes > 1e-9 * sizes[0]
    return scales @ axes[kept].T / sizes[kept]
