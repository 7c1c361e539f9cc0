"""The words that every other part shares: errors, decisions, policy, names."""
