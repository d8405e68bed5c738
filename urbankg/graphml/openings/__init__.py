"""Where stores tend to open: a site model for cities without visit counts."""
