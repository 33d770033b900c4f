"""The command line. Each command imports what it needs when it runs, so that help answers at once."""

from fairaudit.cli.commands import app


def main() -> None:
    app(prog_name="fairaudit")
