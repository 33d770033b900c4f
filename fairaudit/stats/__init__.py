"""Arrays in, numbers out. Nothing here knows of a spec or a book."""
