"""Speed and memory, measured beside peers. Run `make bench`."""
