"""Profiles in the editor: kept beside the text that they are of, picked up from disk, and shown."""
