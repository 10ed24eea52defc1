"""What is done with stored runs: reading, resuming, pooling, comparing and repeating them."""
