"""Many records: read in chunks, worked on in order, each failure in its place."""
