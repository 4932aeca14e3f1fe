"""Shadow tests by trying every test that a small pool has. It shares no code with the engine.

A rule is a row of constraints.csv as a tuple: its name, what it counts, the column and value that
its members have, and its min, max and weight.
"""

import math
from fractions import Fraction
from itertools import combinations

from tests.support import slow


def constraints_csv(rules):
    return "".join(
        f"{name},{counts},{f'{column}={value}' if column else ''},{low},{high},{weight}\n"
        for name, counts, column, value, low, high, weight in rules
    )


def _count_for(bound, length, rounding, unbounded):
    if bound == "":
        return unbounded
    return rounding(Fraction(bound[:-1]) * length / 100) if isinstance(bound, str) else bound


def cost_of_misses(pool, rules, test):
    """The weighted sum of a test's misses, which is infinite if it breaks a rule that never bends."""
    items = [pool[at] for at in test]
    enemies = [item["overlap"] for item in items if item.get("overlap")]
    if len(set(enemies)) < len(enemies):
        return math.inf
    cost = 0
    for _, counts, column, value, low, high, weight in rules:
        low = _count_for(low, len(test), math.ceil, 0)
        high = _count_for(high, len(test), math.floor, math.inf)
        own, everyone = (
            [item for item in some if not column or item.get(column) == value]
            for some in (items, pool)
        )
        own_stimuli = [item["stimulus"] for item in own if item.get("stimulus")]
        if counts == "items_per_stimulus":
            if not all(low <= own_stimuli.count(name) <= high for name in own_stimuli):
                return math.inf
            continue
        count = len(set(own_stimuli)) if "stimuli" in counts else len(own)
        if counts == "all_items_or_none" and count:
            low = len(everyone)
        if counts == "all_stimuli_or_none" and count:
            low = len({item["stimulus"] for item in everyone})
        cost += weight * (max(low - count, 0) + max(count - high, 0))
    return cost


def all_tests(pool, rules, length):
    """Each test of this length that breaks no rule that never bends, with the cost of its misses."""
    costs = {
        frozenset(test): cost_of_misses(pool, rules, test)
        for test in combinations(range(len(pool)), length)
    }
    return {test: cost for test, cost in costs.items() if cost < math.inf}


def next_item(pool, tests, given, theta, barred=(), order_by=None, refusals=None):
    """The first item of any best test, as the manual defines it, and how many tests are best.

    `refusals` has the cost of each refused item and stimulus, by its id.
    """
    theta, refusals = round(theta / 0.05) * 0.05, refusals or {}
    information = [round(round(slow.information([item], theta) * 2**20) / 2**4) for item in pool]
    last = pool[given[-1]] if given else {}

    def goes_on(item, column):
        return bool(last.get(column)) and item.get(column) == last[column]

    def may_come(at):
        has_left = any(
            pool[at].get(column) in {pool[seen].get(column) or "-" for seen in given}
            and not goes_on(pool[at], column)
            for column in ("stimulus", "block")
        )
        goes_back = order_by and given and pool[at][order_by] < last[order_by]
        return not (has_left or goes_back or at in barred)

    def merit(test):
        ids = {pool[at].get(column) for at in test for column in ("item", "stimulus")}
        refused = sum(refusals.get(name, 0) for name in ids)
        return -tests[test], -refused, sum(information[at] for at in test)

    def turn(at):
        item = pool[at]
        leaves = not goes_on(item, "stimulus"), not goes_on(item, "block")
        return *leaves, item.get(order_by, 0), -information[at], item["item"]

    possible = set(given) | set(filter(may_come, range(len(pool))))
    merits = {test: merit(test) for test in tests if set(given) <= test <= possible}
    if not merits:
        return None, 0
    greatest = max(merits.values())
    best = [test for test in merits if merits[test] == greatest]
    return min(set().union(*best) - set(given), key=turn), len(best)
