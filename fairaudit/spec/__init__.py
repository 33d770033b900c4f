"""The spec: its schema, its loader and its error messages. Nothing heavy is imported here."""
