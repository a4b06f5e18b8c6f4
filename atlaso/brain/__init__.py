"""The brain: one application that runs embedded in the daemon, or as `atlaso serve`."""
