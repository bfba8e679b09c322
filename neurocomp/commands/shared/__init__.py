"""What all commands share: how they are declared and run, and how their results are stored."""
