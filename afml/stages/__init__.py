"""One module for each command, with a function of the same name that takes the settings and the store."""
