"""What the checks need to know about tables, images and texts."""
