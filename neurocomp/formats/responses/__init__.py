"""Files of responses, sorted by subject, and the conditions of their rows."""
