"""Chimera on WhatsApp."""
