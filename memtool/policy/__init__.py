"""Who may see and do what. The read path and the write path ask here; no front end decides.

A person sees everything. These are an agent's limits:

    Text                                        An agent may read             Decided in
    an active note                              all but credentials           for_agents
    %%comments%%, <private>…</private>          nothing                       for_agents
    a note under a `private` pattern            nothing, nor its path         is_out_of_reach
    `private: true`, or an unreadable header    nothing, nor its path         is_withheld
    a note with a credential in its name        nothing, nor its path         is_withheld
    what is pending, rejected or unapproved     nothing until it is accepted  is_withheld
    a team's rule or preference                 nothing until it is approved  may_open
    past conversations                          the user's turns, if here     may_read_turn
    a correction, or a true quote               the user's words, if here     learning/lessons.py

    Write                                       For an agent                  Decided in
    a fact                                      is marked as the agent's      as_saved
    an instruction, or a guess                  waits for review              as_saved
    the persona, a private or unreadable note   is refused                    _closed_notes
    approving, or lifting protection, privacy   is refused                    _persons_decisions
    a note's kind, or an approved rule          is refused                    _fixed_properties
    the library, journals, protected notes      may only be added to          _append_only
    what its text calls a password              is refused                    _check_passwords
    deleting, allowing secrets                  is refused                    check_write
    a team's vault                              is refused                    _check_teams
    a setting                                   may not be loosened           check_setting

Every recall imports this package, so the parsers are imported only where they are needed.
"""

from memtool.policy.actors import (
    INSTRUCTIONS,
    PERSON,
    PERSONA,
    SAVED_BY,
    UNACCEPTED,
    Caller,
    agent_actor,
    in_project,
    is_agent,
    is_memory,
    require_person,
    saved_by,
)
from memtool.policy.reading import (
    Visible,
    check_source,
    excluded_in_obsidian,
    for_agents,
    is_out_of_reach,
    is_private,
    is_withheld,
    may_open,
    may_read_turn,
    private_paths,
    visible,
)
from memtool.policy.writing import NOT_FOR_TEAMS, adds_private_text, as_saved, check_setting, check_write

__all__ = [
    "INSTRUCTIONS",
    "NOT_FOR_TEAMS",
    "PERSON",
    "PERSONA",
    "SAVED_BY",
    "UNACCEPTED",
    "Caller",
    "Visible",
    "adds_private_text",
    "agent_actor",
    "as_saved",
    "check_setting",
    "check_source",
    "check_write",
    "excluded_in_obsidian",
    "for_agents",
    "in_project",
    "is_agent",
    "is_memory",
    "is_out_of_reach",
    "is_private",
    "is_withheld",
    "may_open",
    "may_read_turn",
    "private_paths",
    "require_person",
    "saved_by",
    "visible",
]
