"""Engines, which say how far a row is from a centre. Each suits one form of data."""
