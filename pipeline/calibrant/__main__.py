"""`python -m calibrant`: the same as the `calibrant` command, with a chosen interpreter."""

from calibrant.cli.main import main

if __name__ == "__main__":
    main()
