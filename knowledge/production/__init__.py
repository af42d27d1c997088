"""From a proposal to a running device: checks, the change to make, and the judgement of live values."""
