"""Tests that need no Hermes, not even the toy."""
