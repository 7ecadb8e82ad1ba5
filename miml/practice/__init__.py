"""A practitioner's model: its preprocessing, its estimate, its predictions and its file."""
