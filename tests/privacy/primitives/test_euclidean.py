from fractions import Fraction

import numpy as np
import pytest
from meters import new_meter
from scipy import stats
from scipy.special import logsumexp

import privopt as po
from privopt.privacy.exact import Exact
from privopt.privacy.primitives.euclidean import LEAST_SCALE, _keep, draw_width, noisy_euclidean

WIDTHS = np.arange(1, 3000)


def log_width_chances(scale, size):
    logs = size * np.log(WIDTHS) - WIDTHS**2 / (2 * scale**2)
    return logs - logsumexp(logs)


@pytest.mark.parametrize("size", [1, 3, 50, 1275])
def test_the_exact_probabilities_fall_with_length_as_the_proof_says(size):
    scale, lengths = LEAST_SCALE, np.r_[np.linspace(0, 30, 200), np.geomspace(30, 1e5, 100)]
    normalisers = WIDTHS * np.sqrt(2 * np.pi)
    normalisers[:5] = np.exp(-(np.arange(-99, 100) ** 2) / (2 * WIDTHS[:5, None] ** 2)).sum(axis=1)
    weights = log_width_chances(scale, size) - size * np.log(normalisers)
    logs = logsumexp(weights - lengths[:, None] ** 2 / (2 * WIDTHS**2), axis=1)
    assert np.ptp(logs + lengths / scale) <= 3 / scale


@pytest.mark.parametrize("size", [1, 2, 40])
def test_widths_have_their_stated_distribution(size):
    random_bytes = np.random.default_rng(size).bytes
    drawn = np.array([draw_width(LEAST_SCALE, size, random_bytes) for _ in range(1500)])
    below = np.cumsum(np.exp(log_width_chances(LEAST_SCALE, size)))
    seen = np.searchsorted(np.sort(drawn), WIDTHS, side="right") / len(drawn)
    assert np.abs(seen - below).max() < stats.kstwo.ppf(0.999, len(drawn))


@pytest.mark.parametrize(("more", "kept"), [(bytes(8), True), (b"\xff" * 8, False)])
def test_a_uniform_number_at_the_threshold_is_lengthened(more, kept):
    two_over_e = Fraction("0.73575888234288464319104754032292173489")
    words = [int(two_over_e * 2**64).to_bytes(8), more]
    assert _keep(Fraction(2), 1, lambda _: words.pop(0)) is kept
    assert not words


@pytest.mark.usefixtures("seeded")
def test_a_release_has_its_stated_deviation_and_keeps_its_epsilon():
    def release(exact):
        meter = new_meter(epsilon=1)
        return noisy_euclidean(meter, "", Exact.proved(np.array(exact), l2=500), share=1)

    runs = [np.array([release(at).values for _ in range(1500)]) for at in ([0, 0], [300, 400])]
    assert runs[0].std() == pytest.approx(release([0, 0]).deviation, rel=0.06)
    assert 0.4 < po.audit.epsilon_from_outputs(*(run @ [3, 4] for run in runs)).epsilon <= 1
