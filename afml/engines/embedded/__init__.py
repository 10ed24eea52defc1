"""The `transformers` engine. Only these modules need torch to import."""
