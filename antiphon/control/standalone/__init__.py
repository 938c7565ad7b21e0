"""Speech and transcription outside a call."""
