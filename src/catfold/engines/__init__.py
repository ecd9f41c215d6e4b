"""Frames in and out. No statistics here."""
