"""Why an optimiser stops."""

import enum


class Ending(enum.Enum):
    """Each value completes "it ended because"."""

    ALL_STEPS = "all its steps are done"
    NO_STEPS = "no steps were asked for"
    OUT_OF_TIME = "the time budget is spent"
    NO_GAIN = "the error stopped falling"
    CONVERGED = "the loss no longer changes"
    LINE_SEARCH = "the line search found no lower loss"
    NOT_FINITE = "the loss is not finite"
