"""Tests on a scratch copy of the toy Hermes, fixtures/toy_hermes."""
