"""The writers that make notes of turns."""
