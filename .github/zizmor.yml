rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions go by their version tag. Anyone else's must be pinned to a commit.
        actions/*: ref-pin
        "*": hash-pin
  # It asks for `uses: $/...`, which actionlint 1.7.12 rejects.
  self-repository:
    disable: true
