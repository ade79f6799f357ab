"""The arithmetic of budgets: conversions, what a ledger allows, and what an attacker can do."""
