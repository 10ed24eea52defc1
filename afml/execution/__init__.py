"""Doing each trial and vote once: the journal, the cache, the budget and stopping early."""
