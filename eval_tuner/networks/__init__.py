"""The networks that Sureshot is measured on, by name or as files."""
