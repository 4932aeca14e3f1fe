"""Item parameters from calibration programs, as rows of pool.csv."""
