"""All that talks to a brain. Only the daemon and the sign-in commands run it."""
