"""Networks as graphs of listed operators, and what runs them on torch."""
