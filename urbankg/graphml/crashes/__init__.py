"""Crash risk: the streets to fix first."""
