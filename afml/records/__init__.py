"""The typed records that pass between packages and are stored in runs."""
