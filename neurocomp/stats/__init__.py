"""Distances, rank statistics and resampling on plain arrays."""
