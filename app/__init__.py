"""What people start. The only package that wires the others together."""
