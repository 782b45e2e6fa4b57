"""Deals the features out to trials."""

import os
from collections import Counter
from random import Random

from tests.support.differential.feature import Feature, Role
from tests.support.differential.features import admission, kinds, nodes, priority, topology, volumes
from tests.support.differential.trial import Trial

SEEDS = [int(seed) for seed in os.environ.get("DIFFERENTIAL_SEEDS", "1").split()]
FEATURES = [
    value
    for module in (admission, kinds, nodes, priority, topology, volumes)
    for value in vars(module).values()
    if isinstance(value, Feature)
]
# This many trials draw every feature twice.
FULL_DRAW = 80
_PARTNER_COUNTS = {one: sum(one.goes_with(other) for other in FEATURES) for one in FEATURES}


def trials(seed, count):
    random = Random(seed)
    turns = Counter({feature: random.randrange(12) for feature in FEATURES})
    hands = _deal(random, max(count, FULL_DRAW))
    random.shuffle(hands)
    drawn = []
    for number, hand in enumerate(hands[:count]):
        trial = Trial(number, Random(f"{seed}/{number}"))
        # The other features build on the size of a replica and on the kind.
        for feature in sorted(hand, key=lambda f: (f.role != Role.SIZE, "kind" not in f.owns)):
            trial.turn = turns[feature]
            turns[feature] += 1
            feature.apply(trial)
            trial.features.append(feature.name)
        drawn.append(trial)
    return drawn


def _deal(random, count):
    draws, hands = Counter(), []

    def urgency(feature):
        """A feature that still lacks its two draws comes first, and sooner with few partners."""
        if draws[feature] < 2:
            return 0, _PARTNER_COUNTS[feature] * random.uniform(1, 1.5)
        return 1, random.random()

    for _ in range(count):
        ranked = sorted(FEATURES, key=urgency)
        size = 3 if draws[ranked[0]] < 2 else random.randint(1, 3)
        hand = []
        for feature in ranked:
            if len(hand) < size and all(feature.goes_with(other) for other in hand):
                hand.append(feature)
        draws.update(hand)
        hands.append(hand)
    return hands
