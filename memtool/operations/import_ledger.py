"""Moved to exchange/ledger.py."""

from memtool.exchange.ledger import convert_import_ledgers as convert_import_ledgers
