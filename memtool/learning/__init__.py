"""Learning from use: corrections, rules, extraction, review, and what agents are told."""
