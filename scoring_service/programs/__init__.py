"""Read, check and digest program folders."""

from scoring_service.programs.catalog import Catalog, demo_tables
from scoring_service.programs.loading import load_program
from scoring_service.programs.program import Program

__all__ = ["Catalog", "Program", "demo_tables", "load_program"]
