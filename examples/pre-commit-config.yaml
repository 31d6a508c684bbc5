# Save this as .pre-commit-config.yaml.
repos:
  - repo: ../narrowproof  # the path or URL of a clone of narrowproof
    rev: COMMIT  # one of its commits; `pre-commit autoupdate` fills it in
    hooks:
      - id: narrowproof
        files: ^proofs/.*\.toml$
