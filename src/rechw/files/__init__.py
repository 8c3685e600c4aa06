"""Tables in and out: reading files, choosing features and writing results."""
