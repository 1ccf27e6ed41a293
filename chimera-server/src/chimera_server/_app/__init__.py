"""`chimera app`: the routes, and in `static/` the page that they serve."""
