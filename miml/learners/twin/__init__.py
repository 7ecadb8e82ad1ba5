"""SS-MLTSVM (Ai et al. 2021), and the twin SVMs that it builds on.

A twin SVM gives each label a plane that is close to the rows with the label and far from the rest.
Read ``mltsvm`` first: it states the problem and does all the fitting. The others subclass it.

``mltsvm``
    MLTSVM, the supervised multi-label twin SVM; and TwinSVM, the original for two classes.
``ssmltsvm``
    SSMLTSVM, the paper's learner. It adds a graph penalty, through which unlabelled rows count.
``mlstsvm``
    MLSTSVM, which adds a penalty on the spread within each label's clusters.

The kernel form is in :mod:`miml.learners.planes`, the graph in :mod:`miml.geometry.graph`, and the
solver of the dual problem in :mod:`miml.solvers.sor`.
"""
