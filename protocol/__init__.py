"""What crosses a wire: typed messages, invites and model manifests. No I/O."""
