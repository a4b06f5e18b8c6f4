"""What the host modules share."""
