"""What is done with a finished pack: compare it, pick again from it, verify it."""
