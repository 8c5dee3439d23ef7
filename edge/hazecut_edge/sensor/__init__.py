"""Serial bytes to interval means: the Plantower protocol, the port driver and averaging."""
