"""Our own learners, which tune themselves. Their base class is in ``learners.self_tuning``.

``auto_miml``
    AutoMIML, which stacks the other two, or KernelELMCV and two baselines.
``kernel_elm``
    KernelELMCV, a blend of kernel ridge regressions. ``kernels`` has the candidates, ``blend`` fits
    and weights them, ``selection`` chooses among them, and ``instances`` labels single instances.
``pool``
    MIMLPool, logistic regression on instances with log-sum-exp pooling. It has ``pool_features``,
    a ``pool_objective`` and a ``pool_search``.
"""
