"""The catalogue and its downloads, readers and writers, labelled data, and the cache."""
