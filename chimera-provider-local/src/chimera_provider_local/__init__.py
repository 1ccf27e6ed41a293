"""The embedded model: a Hugging Face checkpoint, converted once and run in process."""
