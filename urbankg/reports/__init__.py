"""Self-contained HTML reports, made from plain results."""
