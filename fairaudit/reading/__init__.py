"""Any table file in, typed columns out. It knows nothing of policies."""
