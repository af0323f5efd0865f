"""The coordinator: it owns the language, the members and the routing."""
