"""The firm's models: loaded, scored once, checked, flipped and composed."""
