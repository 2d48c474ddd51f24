"""What a network is trained to make small, and how its outputs become predictions."""
