from .loss import EpsilonBound as EpsilonBound
from .loss import epsilon as epsilon
from .loss import epsilon_from_outputs as epsilon_from_outputs
