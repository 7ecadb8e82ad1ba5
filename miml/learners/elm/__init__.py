"""MIML-ELM (Yin et al. 2016), its parts, and the SVM learners that it is compared with.

MIML-ELM has two phases: it describes each bag by its distances to k medoid bags, and then learns
the labels from those rows with extreme learning machines (ELMs). In reading order:

``mimlelm``
    MIMLELM, the paper's learner, and its parameters.
``two_phase``
    The pipeline that it runs.
``embedding``
    MedoidEmbedding, the first phase: from bags to rows.
``network``
    ELM and RELM, the second phase: from rows to label scores.
``ensemble``
    GAEnsemble, which weights several ELMs by a genetic algorithm.

The paper's experiments also need:

``variants``
    MCVELM, GEELM, DropELM and KELM, which can stand in for RELM.
``mimlsvm``, ``set_kernel_svm``, ``svm``
    MIMLSVM, MIMLSVMPlus, and the SVMs in which both end.
``rows_to_bags``
    RowsToBags, which makes bags of single-instance data.
"""
