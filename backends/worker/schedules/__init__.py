"""What it takes to profile a Pallas kernel with no TPU: the compiler's dumps, and how often each part of them runs."""
