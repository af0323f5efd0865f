"""The pool's database. Each query is a plain function of an open transaction."""
