"""All that differs by operating system. Every hook loads this file, so it stays empty."""
