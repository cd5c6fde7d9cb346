"""The one queue of all that awaits a person's decision."""
