"""What one event of a chat is given: the questions for the brain, the choice, and the record of what it has had."""
