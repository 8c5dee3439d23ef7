"""Entry point of `python -m hazecut_edge`."""

from hazecut_edge.main import main

main()
