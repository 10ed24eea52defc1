"""How a trial, a probe and a swapped answer are asked for, and what is recorded of the reply."""
