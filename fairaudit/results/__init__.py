"""The records that stages hand on, and the declarations of checks, corrections and tables."""
