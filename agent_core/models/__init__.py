"""Finding, fetching, converting and storing models. Nothing here runs one."""
