"""Networks and their samplers."""
