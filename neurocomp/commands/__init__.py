"""One folder a command: its options, its steps and its result. docs/development.md adds one."""
