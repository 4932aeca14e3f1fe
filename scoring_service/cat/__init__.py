"""The adaptive engine. One engine chooses items for live tests, simulation and replay."""
