"""The catalogue, its downloads, and the built-in data sets."""
