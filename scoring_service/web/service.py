"""All that a replica knows: its tables and its keys. Nothing in it changes while it serves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from flask import current_app

from scoring_service.audit.verdicts import Auditor
from scoring_service.cat.feasibility import check_catalog
from scoring_service.programs import Catalog
from scoring_service.programs.presentation import Presentation
from scoring_service.reports.issuing import Issuer
from scoring_service.trust.bearer import Gate
from scoring_service.trust.keyring import Keyring
from scoring_service.trust.receipts import PublicKeys
from scoring_service.trust.withdrawals import read_withdrawals


@dataclass(frozen=True)
class Service:
    catalog: Catalog
    issuer: Issuer
    gate: Gate
    public_keys: PublicKeys
    root: str  # the path that the public address gives the service, or nothing

    @classmethod
    def load(cls, tables: Path, keyring: Keyring, public_url: str = "") -> Self:
        """Raises InputError if any program is faulty."""
        catalog = Catalog(tables)
        check_catalog(catalog)
        issuer = Issuer(keyring, public_url, read_withdrawals(tables))
        public_keys = PublicKeys.of(keyring.public_keys())
        root = urlsplit(issuer.public_url).path
        return cls(catalog, issuer, Gate(keyring), public_keys, root)

    @property
    def auditor(self) -> Auditor:
        return Auditor(self.catalog, self.public_keys, self.issuer.withdrawals)

    def look_of(self, program_id: str) -> Presentation:
        program = self.catalog.get(program_id)
        return program.presentation if program else Presentation()


def service() -> Service:
    """The service that is handling this request."""
    return current_app.extensions["service"]
