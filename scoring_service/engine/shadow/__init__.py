"""Shadow tests (van der Linden and Reese, 1998): each item comes from the best whole test.

`model.py` writes the blueprint as an integer program, and `solver.py` finds its optimum.
`selection.py` takes the next item from that, with the mins of `pacing.py`, and `engine.py` puts it
into the steps of a test. `conflicts.py` says why a blueprint cannot be met, and `conformance.py`
checks recorded tests.

What imports `solver.py` loads HiGHS, and so is imported only for a program with shadow tests.
"""
