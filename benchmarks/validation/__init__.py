"""Measures the audit's error rates on simulated books whose truth is known."""
