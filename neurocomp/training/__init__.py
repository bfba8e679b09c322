"""Training the thesis's networks: recipes, objectives, the loop, and the study of chapter 4."""
