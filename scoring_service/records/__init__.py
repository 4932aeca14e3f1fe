"""Records of tests: their schema, their one validation, and the files that hold them."""

from scoring_service.records.record import AnyRecord, ExaminationRecord, Record
from scoring_service.records.validation import check_record, check_test

__all__ = ["AnyRecord", "ExaminationRecord", "Record", "check_record", "check_test"]
