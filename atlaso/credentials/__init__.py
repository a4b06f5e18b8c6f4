"""Where tokens are kept, and how each tool gets its own."""
