"""From paired differences to verdicts on the claims in notebooks/claims.toml."""
