"""The instances of item models that candidates saw, as a page for an auditor."""

from collections.abc import Iterable

from scoring_service.cat.replay import Replay
from scoring_service.reports.pages import Page, render


def seen_page(replays: Iterable[Replay]) -> Page:
    """The replays must have their traces."""
    tests = ((f"Test record {replay.id}", replay.seen or []) for replay in replays)
    return render("seen.html", back=None, kind="What the candidate saw", tests=tests)
