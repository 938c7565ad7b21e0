"""The sample rate of the frame protocol's microphone."""

MICROPHONE_RATE = 24_000
