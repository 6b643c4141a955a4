"""The parts of hermes_lab.py, and the programs that run beside a real Hermes."""
