"""Files of RDMs. Start from `reading.load_rdms`."""
