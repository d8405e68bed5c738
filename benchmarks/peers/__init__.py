"""One module for each kind of work that is timed beside its peers."""
