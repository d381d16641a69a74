"""What the manual's figures come from. A command's work is the module of its name."""
