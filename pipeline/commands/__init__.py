"""One module for each command. A command returns data: it neither prints nor exits."""
