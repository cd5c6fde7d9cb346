"""What hooks overhear, and the drafts that come of it. None of it enters the vault until it is accepted."""
