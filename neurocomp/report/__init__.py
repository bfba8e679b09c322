"""Result objects as terminal tables, CSV files, JSON and figures."""
