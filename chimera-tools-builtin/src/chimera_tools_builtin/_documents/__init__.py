"""Reading HTML, PDF and DOCX."""
