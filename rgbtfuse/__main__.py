"""Run the command line as ``python -m rgbtfuse``."""

from rgbtfuse.cli import main

if __name__ == "__main__":
    main()
