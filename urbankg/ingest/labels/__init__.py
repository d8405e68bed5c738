"""Reads what an image model learns from: labels of tiles, census areas and building footprints."""
