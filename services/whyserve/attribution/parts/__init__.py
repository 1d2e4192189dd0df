"""The methods that hide parts of an image or a text, and need only its scores."""
