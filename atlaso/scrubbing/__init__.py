"""What must never be kept: secrets, private passages, and text that a host wrote. Standard library only."""
