"""Values to ordered, nested stages. Pure functions."""
