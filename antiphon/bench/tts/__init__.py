"""The benchmark of speech synthesis."""
