"""What can be read from a text with no model, in en, pt, es, de, fr, zh and ja."""
