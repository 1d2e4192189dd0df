"""Explains a whole data set on Ray Data, piece by piece, and sums it up."""
