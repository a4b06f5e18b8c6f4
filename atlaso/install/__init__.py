"""Plans, applies, verifies and undoes our edits to the hosts' config."""
