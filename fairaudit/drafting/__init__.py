"""`fairaudit init`: profiles a book, guesses each column's role, and writes a draft spec."""
