"""Every option and command. The command line, MLproject and the Python API are all built from these."""
