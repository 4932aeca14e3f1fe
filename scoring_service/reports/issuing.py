"""Give a result its receipt and links, and open a link again."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlsplit

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.programs.presentation import Presentation
from scoring_service.reports.description import Report
from scoring_service.reports.facts import Facts, facts_of
from scoring_service.scoring import Outcome
from scoring_service.trust import links, receipts
from scoring_service.trust.keyring import Keyring
from scoring_service.trust.withdrawals import Withdrawals


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class Issuer:
    keyring: Keyring
    public_url: str = ""  # Without one, links are paths from the service's root.
    withdrawals: Withdrawals = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.public_url and not _is_base_url(self.public_url):
            said = f"{quoted(self.public_url)} is not like https://scores.example.org."
            raise InputError(Fault("--public-url", f"{said} Give the address that users open."))
        object.__setattr__(self, "public_url", self.public_url.rstrip("/"))

    def issue(self, outcome: Outcome, practice_state: str | None = None) -> Facts:
        """Add links to an outcome scored with its table, and a receipt unless it is practice."""
        record, result, issued_on = outcome.record, outcome.result, today()
        facts = facts_of(outcome)
        facts.practice_state = practice_state
        if not facts.practice:
            key = self.keyring.active("receipt")
            result.receipt, result.salt = receipts.sign(key, record, result, issued_on)
        facts.receipt, facts.issued_on = result.receipt, issued_on.isoformat()
        lifetime = timedelta(record.program.presentation.link_days)
        facts.expires_on = (issued_on + lifetime).isoformat()
        page = f"{self.public_url}/r/{links.seal(self.keyring, facts.pack())}"
        result.links = {"page": page, "report": f"{page}/report.pdf"}
        if facts.table:
            result.links["table"] = f"{page}/table.csv"
        return facts

    def open(self, token: str) -> Facts:
        """The facts in a link, expired or not. Raises LinkError."""
        return Facts.unpack(links.unseal(self.keyring, token))

    def report(self, facts: Facts, look: Presentation) -> Report:
        """With the address of its check, and a notice if its score no longer stands."""
        check = facts.receipt and f"{self.public_url}/verify?receipt={facts.receipt}"
        return Report(facts, look, check, receipts.standing(facts.receipt, self.withdrawals))


def _is_base_url(text: str) -> bool:
    try:
        url = urlsplit(text)
    except ValueError:
        return False
    plain = text.isascii() and text.isprintable() and not set(text) & set(' "<>?#\\@')
    return plain and url.scheme in ("http", "https") and bool(url.hostname)
