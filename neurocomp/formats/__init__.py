"""Readers and writers: from a user's files to labelled types, and back."""
