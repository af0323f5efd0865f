"""Which machine works on which answer. No I/O, and time is passed in."""
