"""Tests of what earlier releases stored, and of the interface that they documented."""
