"""Spoils a custom resource, whose fields nothing checks."""

import copy


def damaged(item, chance):
    """Return a copy in which one field of the spec, at any depth, holds a value of any type."""
    spoilt = copy.deepcopy(item)
    place = spoilt["spec"]
    while True:
        key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
        if not (isinstance(place[key], (dict, list)) and place[key]) or chance.random() < 0.3:
            place[key] = chance.choice([None, [], [1], {}, {"a": 2}, 1.5, True, "é", -1, "1e99"])
            return spoilt
        place = place[key]
