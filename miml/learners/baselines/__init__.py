"""Other people's methods, which the papers and the leaderboard compare with.

On bags, MIML-kNN and MIMLRBF are in ``prototypes``. On rows there are ``mlknn``, ``ranksvm`` and
``bpmll``. ``linear`` and ``trees`` have the ordinary learners, on one vector to a bag; AutoMIML
takes two of those as members. ``frequency`` ignores the features.
"""
