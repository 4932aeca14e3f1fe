"""What a receipt says, in the words of the page that verifies it."""

from typing import Any

from scoring_service.programs.presentation import Presentation


def signed_lines(signed: dict[str, Any], receipt_hash: str | None) -> dict[str, Any]:
    """Labels and values: those to compare with the paper, and those for an auditor."""
    day, program, reported = Presentation().day, signed["program"], signed["reported"]
    plain = {
        "Candidate": signed["candidate"]["name"] or "No name was recorded",
        "Candidate ID": signed["candidate"]["id"],
        "Test": program["title"],
        "Test date": signed["taken_on"] and day(signed["taken_on"]),
        "Score": "No score" if reported["scaled"] is None else reported["scaled"],
        "Level": reported["level"],
        "Test record": signed["id"],
        "Issued": day(signed["issued_on"]),
    }
    technical = {
        "Program": program["id"],
        "Digest": program["digest"],
        "Method": reported["method"],
        "Rules revision": signed["revision"],
        "Receipt hash": receipt_hash,
    }
    return {
        "signed": [(label, value) for label, value in plain.items() if value is not None],
        "technical": list(technical.items()),
    }
