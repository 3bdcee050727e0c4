"""Readable growth rules of foams: the glass-box physics rule learner (GPRL) and the classical laws."""
