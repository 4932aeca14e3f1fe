"""Other programs' files: responses and item parameters in, results out."""
