"""The ways to run a brain, and to look after its data."""
