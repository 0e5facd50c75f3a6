"""`python -m learnmart` is the `learnmart` command."""

from learnmart.cli.main import cli

if __name__ == "__main__":
    cli()
