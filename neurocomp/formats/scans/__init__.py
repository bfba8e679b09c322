"""Brain images: volumes, surfaces and masks."""
