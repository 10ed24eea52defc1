"""What a run found, in sentences that the pages, the terminal and MLflow share."""
