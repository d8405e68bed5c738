"""Rasters and tiles, the networks that read them, and what is made of their answers."""
