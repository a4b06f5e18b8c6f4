"""The keyword and vector indexes."""
