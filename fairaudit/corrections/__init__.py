"""Each alternative price, and its second audit."""
