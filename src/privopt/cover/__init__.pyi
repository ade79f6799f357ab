from .fractional import fractional_cover as fractional_cover
from .greedy import max_coverage as max_coverage
from .greedy import partial_cover as partial_cover
from .greedy import set_cover as set_cover
from .results import Cover as Cover
from .results import FractionalCover as FractionalCover
from .results import Ordering as Ordering
