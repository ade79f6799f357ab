from .allocation import allocate as allocate
from .allocation_market import Market as Market
from .program import Program as Program
from .reading import read as read
