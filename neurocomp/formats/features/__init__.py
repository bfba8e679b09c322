"""A model's features that were computed elsewhere: an array (images, ...) for each layer."""
