"""The models behind turn taking: voice activity and end of turn."""
