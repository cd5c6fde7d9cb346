"""What each command does: a module for each group, with functions of a Workspace."""
