"""Recompute a result, compare, and show the working."""
