"""How long it takes to run, and to compile."""
