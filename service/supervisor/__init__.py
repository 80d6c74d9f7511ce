"""Several worker processes, each with its own engine, behind one set of ports."""
