"""The worker process, and the messages on its pipe."""
