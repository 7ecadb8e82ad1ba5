"""From a practitioner's files to a saved model, its predictions and a report."""
