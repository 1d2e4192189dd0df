"""A loan model with a planted bias, served and explained."""
