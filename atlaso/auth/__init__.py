"""Talking to the brain about who we are: the device flow, and the verdicts that can end a credential."""
