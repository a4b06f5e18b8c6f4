"""The brain's API and sync, which the daemon runs, and `Client`, by which programs and commands reach the daemon."""
