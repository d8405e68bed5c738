"""What a new store would change: who can walk to it, and whose custom it would take."""
