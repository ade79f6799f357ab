"""Processor time, which a busy machine disturbs less than it does the clock."""

import time


def timed(function, *arguments, **options):
    """The call's result, and its seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def seconds(function, *arguments, **options):
    return timed(function, *arguments, **options)[1]
