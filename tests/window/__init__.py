"""Tests of the window, on the toy Hermes. Those of its widgets need a display."""
