"""The scoring methods as a program declares them, for the final score and the interim estimate."""
