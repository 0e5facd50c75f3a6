"""`python -m learnmart` is the `learnmart` command."""

from learnmart.cli.main import main

if __name__ == "__main__":
    main()
