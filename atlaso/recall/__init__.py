"""All that chooses what a model is given. The brain and the local copy only supply candidates."""
