import numpy as np
from scipy.spatial.distance import cdist

import privopt as po


def test_intervals_hold_for_sites_copied_from_records_whose_directions_noise_hides(seeded):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 24)) @ rng.normal(size=(24, 300))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    released = po.coreset(rows, domain=po.Ball(np.zeros(300), 1), epsilon=0.5, delta=1e-6)
    distances = cdist(rows, rows[:32]).min(axis=1)
    cost, near = released.cost(rows[:32]), released.coverage(rows[:32], np.median(distances))
    assert cost.low < distances.mean() < cost.high < 1.7 * cost.low
    assert near.low < 0.5 < near.high
