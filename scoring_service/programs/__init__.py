"""Read, check and digest program folders."""

from scoring_service.programs.catalog import Catalog, demo_tables, load_program
from scoring_service.programs.examination import AnyProgram, Examination
from scoring_service.programs.program import Program

__all__ = ["AnyProgram", "Catalog", "Examination", "Program", "demo_tables", "load_program"]
