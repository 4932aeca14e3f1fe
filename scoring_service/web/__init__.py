"""The HTTP service. Each view parses, calls one function, and responds."""
