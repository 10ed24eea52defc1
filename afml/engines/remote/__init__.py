"""Engines on an OpenAI-compatible address."""
