"""From a lab's labelled brain data to what an analysis starts from."""
