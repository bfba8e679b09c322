"""Invariance scores, their stimuli, and adversarial accuracy."""
