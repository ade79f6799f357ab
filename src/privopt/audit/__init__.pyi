from .fits import Fit as Fit
from .fits import reconstruct_from_fits as reconstruct_from_fits
from .loss import EpsilonBound as EpsilonBound
from .loss import epsilon as epsilon
from .loss import epsilon_from_outputs as epsilon_from_outputs
from .reconstruction import Reconstruction as Reconstruction
from .reconstruction import reconstruct as reconstruct
from .reconstruction import recovery_limit as recovery_limit
