"""Tools that appear when their key or package is present."""
