"""The GPRL paper's rule, on a fixed grid."""
