"""The gate: the writer that needs no model. Standard library only."""
