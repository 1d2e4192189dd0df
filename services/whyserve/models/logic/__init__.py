"""Logic programs as data: reading them, holding their facts, and proving from them."""
