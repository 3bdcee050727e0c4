"""A simulated raft that dries and coarsens. docs/simulate-raft.md gives the method."""
