"""What the manual's figures come from. A command's work is in the module of its name."""
