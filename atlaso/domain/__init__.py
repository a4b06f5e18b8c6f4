"""What client and brain must agree on: records, the block that shows them, and search terms."""
