"""The code of each study: the two papers, our own learners, and a user's data."""
