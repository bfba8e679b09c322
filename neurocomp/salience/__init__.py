"""Maps of contrast and salience, their training, and their scores against fixations."""
