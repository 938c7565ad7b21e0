"""The language model's side of a turn: prompt, history and rounds."""
