"""Optimisation: ridge regression, SMO, SOR, L-BFGS, the genetic algorithm, and a posterior."""
