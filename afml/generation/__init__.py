"""From a study to its trials: the subject, its prompts, the trial protocols and parsing."""
