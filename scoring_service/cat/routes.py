"""A recorded multistage test, held to its panel's routes. That takes its answers, and no seed."""

from collections.abc import Iterator

from scoring_service.engine.conformance import Violation
from scoring_service.engine.engine import Decisions
from scoring_service.engine.routing import NO_MODULE, routed, routing_of
from scoring_service.errors import quoted
from scoring_service.irt.pool import Responses
from scoring_service.programs.panel import Panel
from scoring_service.records import Record
from scoring_service.records.responses import Code


def places_outside_their_module(record: Record, decisions: Decisions) -> list[int]:
    """Where the record has an item that is not in the module which the engine has come to."""
    panel, due = record.program.panel, decisions["module"].tolist()
    assert panel
    return [
        place
        for place in record.places_of_steps
        if due[place] == NO_MODULE or record.items[place] not in panel.modules[due[place]].items
    ]


def misroutings(record: Record, responses: Responses, decisions: Decisions) -> Iterator[Violation]:
    """Each routing is judged from the module that was really given, so one fault hides no other.

    `responses` are as they count, and `decisions` has the interim estimate before each place.
    """
    program, places = record.program, record.places_of_steps
    panel, routes = program.panel, program.derived(routing_of).routes
    assert panel
    raws = program.pool.score_of[responses].cumsum()
    most = program.pool.max_score[program.pool.item_of[responses]].cumsum()
    due, how = 0, "The test starts with"
    # A delivery system may fill the end of a test with items that nobody chose.
    while due != NO_MODULE and any(record.scores[place] != Code.NOT_REACHED for place in places):
        items, name = [record.items[place] for place in places], panel.modules[due].name
        given = _module_that_begins(panel, items, due)
        if given is None:
            place = next(at for at in places if record.items[at] not in panel.modules[due].items)
            stray = f"step {place + 1} has {program.items[record.items[place]].id}"
            yield Violation(
                "routing", name, f"{how} this module, but before it is complete {stray}."
            )
            return
        if given != due:
            other = quoted(panel.modules[given].name)
            yield Violation("routing", name, f"{how} this module, but {other} was given.")
        n_items = min(len(panel.modules[given].items), len(places))
        last, places = places[n_items - 1], places[n_items:]
        raw, theta = int(raws[last]), float(decisions["theta"][last + 1])
        is_by_theta = any(route.is_by_theta for route in panel.routes[given])
        score = f"theta {theta:.4f}" if is_by_theta else f"{raw} of {most[last]}"
        how = f"With {score} after {quoted(panel.modules[given].name)}, the route leads to"
        due = routed.plain(routes, given, raw, theta)


def _module_that_begins(panel: Panel, items: list[int], due: int) -> int | None:
    """The module, of those in the due one's stage, that these items begin with. The due one first."""
    of_stage = (at for at, one in enumerate(panel.modules) if one.stage == panel.modules[due].stage)
    for module in (due, *of_stage):
        own = panel.modules[module].items
        if set(items[: len(own)]) <= set(own):
            return module
    return None
