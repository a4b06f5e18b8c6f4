"""What happens when a host calls a hook. Standard library only, and the entry imports next to nothing."""
