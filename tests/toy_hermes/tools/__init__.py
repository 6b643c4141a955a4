"""Toy package."""
