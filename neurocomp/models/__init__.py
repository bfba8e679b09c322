"""Networks, maps and files of RDMs, as named models."""
