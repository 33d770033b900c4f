"""The candidates, the search over their blends, the front and the pick."""
