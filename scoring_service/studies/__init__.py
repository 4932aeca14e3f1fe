"""Experiments that write tables, figures and a readable report."""
