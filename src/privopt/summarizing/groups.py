"""Naming the groups of a release. There is one for each combination of the labels in `by`."""

from collections.abc import Mapping
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from privopt.data.schema import Label, chosen_labels
from privopt.errors import InputError
from privopt.numerics.arrays import Flags


def group_labels(by: Mapping[str, tuple[Label, ...]]) -> list[Any]:
    """Each group's label, or its tuple of labels."""
    every = list(product(*by.values()))
    return [labels[0] for labels in every] if len(by) == 1 else every


def chosen_groups(by: Mapping[str, tuple[Label, ...]], group: Any) -> Flags:
    """Those that a question names: by a label, a list or a tuple of them, or a mapping."""
    if len(by) == 1 and not isinstance(group, Mapping):
        group = dict.fromkeys(by, group)
    elif isinstance(group, tuple) and len(group) == len(by):
        group = dict(zip(by, group, strict=True))
    if not isinstance(group, Mapping) or not group.keys() <= by.keys():
        raise InputError(
            f"Give a group as a mapping from {', '.join(map(repr, by))} to labels."
            if by
            else "This summary has no groups. Leave the group out."
        )
    each = (
        chosen_labels(name, labels, group[name]) if name in group else np.ones(len(labels), bool)
        for name, labels in by.items()
    )
    if not (chosen := reduce(np.logical_and.outer, each, np.ones(1, np.bool_)).ravel()).any():
        raise InputError("The list of labels is empty. Name at least one.")
    return chosen
