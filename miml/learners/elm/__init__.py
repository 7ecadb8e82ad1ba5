"""MIML-ELM (Yin et al. 2016), its parts, and the SVM learners that it is compared with.

MIML-ELM has two phases: it describes each bag by its distances to k medoid bags, and then learns
the labels from those rows with extreme learning machines (ELMs). In reading order:

``mimlelm``
    The two phases, and MIMLELM, the paper's learner.
``embedding``
    MedoidEmbedding, the first phase: from bags to rows.
``network``
    ELM and RELM, the second phase: from rows to label scores.
``ensemble``
    GAEnsemble, which weights several ELMs by a genetic algorithm.
``variants``
    MCVELM, GEELM, DropELM and KELM, which can stand in for RELM.
``mimlsvm``
    MIMLSVM and MIMLSVMPlus, the paper's baselines.
"""
