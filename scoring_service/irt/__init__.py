"""Item response theory on plain arrays: no files, no programs, no rounding."""
