"""Give a result its receipt and links, and open a link again."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlsplit

from scoring_service.errors import Fault, InputError, RecordError, quoted
from scoring_service.programs.presentation import Presentation
from scoring_service.reports.description import Report
from scoring_service.reports.examination import report_from
from scoring_service.reports.fact_finding import facts_of
from scoring_service.reports.facts import Facts
from scoring_service.reports.shortcomings import warnings_of
from scoring_service.scoring import AnyOutcome
from scoring_service.scoring.ranks import keep_ranks
from scoring_service.trust import links, receipts
from scoring_service.trust.keyring import Keyring
from scoring_service.trust.withdrawals import REPLACED, STANDS, WITHDRAWN, Withdrawals


def today() -> date:
    return datetime.now(UTC).date()


def has_expired(facts: Facts) -> bool:
    return bool(facts.expires_on and facts.expires_on < today().isoformat())


@dataclass(frozen=True)
class Issuer:
    keyring: Keyring
    public_url: str = ""  # Without one, links are paths from the service's root.
    withdrawals: Withdrawals = field(default_factory=Withdrawals)

    def __post_init__(self) -> None:
        if self.public_url and not _is_base_url(self.public_url):
            problem = f"{quoted(self.public_url)} is not like https://scores.example.org."
            raise InputError(Fault("--public-url", f"{problem} Give the address that users open."))
        object.__setattr__(self, "public_url", self.public_url.rstrip("/"))

    def issue(self, outcome: AnyOutcome, practice_state: str | None = None) -> Facts:
        """Add links to an outcome scored with its table, and a receipt unless it is practice."""
        record, result, day = outcome.record, outcome.result, today()
        if not record.program.is_practice:
            key = self.keyring.active("receipt")
            result.receipt, result.salt = receipts.sign(key, record, result, day)
            standing = receipts.standing(result.receipt, self.withdrawals)
            result.standing = standing if standing in (WITHDRAWN, REPLACED) else None
        facts = facts_of(outcome)
        result.warnings = warnings_of(facts, record.program.presentation) or None
        facts.practice_state, facts.issued_on = practice_state, day.isoformat()
        return self._link(outcome, facts)

    def link_again(self, outcome: AnyOutcome, receipt: str, salt: str) -> None:
        """Give an outcome the receipt that it was issued with, and new links. Raises RecordError."""
        outcome.result.receipt, outcome.result.salt = receipt, salt
        signed = receipts.claims_of(receipt)
        keep_ranks(outcome.result, signed)
        facts = facts_of(outcome, may_show_score=receipts.holds_score(signed))
        if facts.is_decision and receipts.holds_score(signed):
            message = (
                "Its receipt holds the score, which the program no longer shows, and a new link or "
                "report would carry that receipt. Replace it with 'reissue'."
            )
            raise RecordError(Fault("", message))
        facts.title, facts.issued_on = signed["program"]["title"], signed["issued_on"]
        self._link(outcome, facts)

    def _link(self, outcome: AnyOutcome, facts: Facts) -> Facts:
        lifetime = timedelta(outcome.record.program.presentation.link_days)
        facts.receipt, facts.address = outcome.result.receipt, self.public_url
        facts.expires_on = (today() + lifetime).isoformat()
        outcome.result.links = links_of(
            facts, self.public_url, links.seal(self.keyring, facts.pack())
        )
        return facts

    def open(self, token: str) -> Facts:
        """The facts in a link, expired or not. Raises LinkError."""
        return Facts.unpack(links.unseal(self.keyring, token))

    def report(
        self, facts: Facts, presentation: Presentation, language: str | None = None
    ) -> Report:
        """With the address of its check, and a notice unless its score is known to stand."""
        if not facts.receipt:
            return report_from(facts, presentation, language)
        standing = receipts.standing(facts.receipt, self.withdrawals)
        notices = {STANDS: None, receipts.GENUINE: "standing_unknown"}
        return report_from(
            facts, presentation, language, self.public_url, notices.get(standing, standing)
        )


def links_of(facts: Facts, address: str, token: str) -> dict[str, str]:
    page = f"{address}/r/{token}"
    has_table = any(one.table for one in [facts, *(facts.sections or ())])
    table = {"table": f"{page}/table.csv"} if has_table else {}
    return {"page": page, "report": f"{page}/report.pdf"} | table


def _is_base_url(text: str) -> bool:
    try:
        url = urlsplit(text)
    except ValueError:
        return False
    plain = text.isascii() and text.isprintable() and not set(text) & set(' "<>?#\\@')
    return plain and url.scheme in ("http", "https") and bool(url.hostname)


def report_of(outcome: AnyOutcome, issuer: Issuer | None = None) -> Report:
    """With an issuer, the report carries a receipt."""
    presentation = outcome.record.program.presentation
    if issuer:
        return issuer.report(issuer.issue(outcome), presentation)
    return report_from(facts_of(outcome), presentation, standing=outcome.result.standing)


def table_report_of(outcome: AnyOutcome) -> Report:
    """For a PDF of the conversion table alone. Raises RecordError where there can be none."""
    outcome.table()
    report = report_of(outcome)
    if not report.shows_score:
        message = "Shows this candidate no score, so the table has no PDF. Ask for JSON or CSV."
        raise RecordError(Fault("/program", message))
    return report
