"""Admitting, assembling and metering calls."""
