"""Learning from use, and what agents are told.

`events`, `tool_calls` and `spool` read what a hook is sent. `briefing`, `reminders`, `file_reminders` and
`lessons` choose what it answers, and `presenting` and `fence` set that out. What is `overheard`, what
`extraction` finds in documents and `conversations`, and agents' `proposals` all wait in `review`.
"""

# The command line's parser needs these, and must not wait for the modules that use them.
CORRECTION_STATUSES = ("pending", "kept", "promoted", "ignored")
RULE_STATUSES = ("proposed", "changed", "approved", "promoted", "rejected", "archived")
