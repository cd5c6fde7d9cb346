"""Git, and merging that knows what a note is. Nothing here knows of the index or of a workspace."""
