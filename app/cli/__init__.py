"""The `lendwatt` command. A command's module is imported only when it runs."""
