"""Records of tests: their schema, their one validation, and the files that hold them."""

from scoring_service.records.validation import Record, check_record

__all__ = ["Record", "check_record"]
