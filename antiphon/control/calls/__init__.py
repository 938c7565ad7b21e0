"""Admitting, setting up and metering calls. Every protocol starts its calls with `runner.run`."""
