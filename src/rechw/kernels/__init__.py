"""Compiled loops over arrays: no validation, no threads and no random state."""
