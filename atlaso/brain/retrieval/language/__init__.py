"""What the words of a note say."""
