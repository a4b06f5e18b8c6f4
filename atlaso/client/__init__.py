"""`atlaso.Client`, by which programs and commands reach the daemon."""
