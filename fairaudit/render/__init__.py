"""Results in, documents out: Markdown, charts, HTML and PDF."""
