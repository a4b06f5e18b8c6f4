"""What a forget or an edit does to other records. The brain and the local copy both follow it."""
