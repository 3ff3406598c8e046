"""Faults for the stage and its brokers: a proxy for tests, and the campaign of scripts/chaos."""
