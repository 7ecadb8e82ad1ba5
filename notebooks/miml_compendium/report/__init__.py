"""``miml reproduce``: running the notebooks, and building the site from them."""
