"""Options, each declared once. Nothing here imports NumPy, so that `--help` answers at once."""
