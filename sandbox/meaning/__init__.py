"""Search by meaning, with an embedding model that runs in workers. It is the extra `semantic`."""
