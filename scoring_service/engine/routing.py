"""A multistage test: the items of one module, in any order, and then the route to the next.

No draw is made, so the responses alone decide a test's path.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Bools, Ints, frozen, row_type
from scoring_service.engine.lists import Lists, listed, lists_of
from scoring_service.engine.specification import NO_ITEM
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs import Program

NO_MODULE = -1
# An estimate that is on a bound in theory reaches us a few last digits to either side.
ON_BOUND = 1e-9


class RouteRow(Protocol):
    from_module: int
    to_module: int
    is_by_theta: bool
    up_to: float


class Routing(NamedTuple):
    is_multistage: bool
    items_of: Lists  # by module
    routes: NDArray[Any]  # of RouteRow; a module's come with the lowest scores first
    score_of: Ints  # by response


class Stage(Protocol):
    module: int  # that the test is in, or NO_MODULE after the last
    raw: int  # on all items so far


class Journey(NamedTuple):
    """How far one test has come."""

    stage: Stage
    is_given: Bools  # by place in the module


_STAGE = row_type(Stage)


def routing_of(program: Program) -> Routing:
    modules, routes = (program.panel.modules, program.panel.routes) if program.panel else ((), ())
    rows = [
        (route.from_module, route.to_module, route.is_by_theta, route.up_to)
        for from_one_module in routes
        for route in from_one_module
    ]
    return Routing(
        bool(modules),
        lists_of([module.items for module in modules]),
        frozen(np.array(rows, row_type(RouteRow))),
        program.pool.score_of,
    )


def new_journey(routing: Routing) -> Journey:
    return Journey(np.empty(1, _STAGE)[0], np.empty(len(routing.items_of.entries), bool))


@inline_kernel
def set_out(routing: Routing, journey: Journey) -> None:
    journey.stage.module, journey.stage.raw = 0 if routing.is_multistage else NO_MODULE, 0
    journey.is_given[:] = False


@kernel
def next_in_module(routing: Routing, journey: Journey) -> int:
    """The first of the module's items that has not been given, or NO_ITEM."""
    if journey.stage.module != NO_MODULE:
        for place, item in enumerate(listed(routing.items_of, journey.stage.module).entries):
            if not journey.is_given[place]:
                return int(item)
    return NO_ITEM


@kernel
def completes_module(routing: Routing, journey: Journey, item: int, response: int) -> bool:
    """Take in a response, and say whether it was the last that the module lacked."""
    journey.stage.raw += routing.score_of[response]
    for place, own in enumerate(listed(routing.items_of, journey.stage.module).entries):
        journey.is_given[place] |= own == item
    return next_in_module(routing, journey) == NO_ITEM


@inline_kernel
def follow_route(routing: Routing, journey: Journey, theta: float) -> None:
    stage = journey.stage
    stage.module = routed(routing.routes, stage.module, stage.raw, theta)
    journey.is_given[:] = False


@kernel
def routed(routes: NDArray[Any], module: int, raw: int, theta: float) -> int:
    """The module that follows this one for these scores, or NO_MODULE in the last stage."""
    following = NO_MODULE
    for route in routes:
        if route["from_module"] == module:
            following = route["to_module"]
            if (theta if route["is_by_theta"] else raw) <= route["up_to"] + ON_BOUND:
                break
    return following
