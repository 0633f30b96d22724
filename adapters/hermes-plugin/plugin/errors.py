"""Failures whose text is meant for the model."""


class Refused(Exception):
    """The request had no effect."""


class Unreachable(Refused):
    """The router cannot take requests just now."""


class TaskNotFound(Refused):
    """The router has no such task."""


class OutcomeUnknown(Exception):
    """The request may have had its effect."""
