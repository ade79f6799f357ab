import numpy as np
import pyarrow as pa
import pytest

from privopt.data.labels import Labeller


@pytest.mark.parametrize(
    ("labels", "cells", "codes"),
    [
        ([1, 2.5, 250], ["2.50", " 2,50", "1.0", "250", "25"], [1, 1, 0, 2, np.nan]),
        (["1.1", "1.10"], ["1.10", "1.1", "1.100"], [1, 0, np.nan]),
        (["=x", "-1"], ["'=x", "'-1"], [0, 1]),
    ],
)
def test_a_cell_takes_the_only_label_that_it_resembles(labels, cells, codes):
    np.testing.assert_equal(Labeller(labels).codes(pa.array(cells))[0], codes)
