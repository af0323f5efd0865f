"""HTTP and WebSocket routes: thin shells around the coordinator."""
