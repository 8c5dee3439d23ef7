"""Run the command line as `python -m hazecut`."""

from hazecut.cli.main import main

main()
