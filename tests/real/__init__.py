"""Tests on real Hermes installs, which skip without them. See support/real.py."""
