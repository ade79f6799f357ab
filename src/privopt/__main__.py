"""`python -m privopt`, for where the `privopt` program is not on the path."""

from privopt.cli import main

if __name__ == "__main__":
    main()
