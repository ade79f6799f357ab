from .program import Program as Program
from .reading import read as read
