"""What an audit can say: its declared checks, corrections and tables, and the records that hold them.

The declarations import nothing heavy, since the spec and `--help` read them.
"""
