"""Reading HTML, PDF and Office files."""
