"""BOLD runs, with their timing, events, confounds and apertures."""
