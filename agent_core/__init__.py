"""The owner's machine: its models, its workers and its link to a pool."""
