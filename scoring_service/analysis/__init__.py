"""The analysis of a real cohort: its scores, pool, items, pretest items, groups and people."""

from scoring_service.analysis.analyzing import Analysis, analyze

__all__ = ["Analysis", "analyze"]
