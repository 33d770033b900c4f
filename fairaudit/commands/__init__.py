"""What each command does, with no printing. The command line and notebooks both come through here."""
