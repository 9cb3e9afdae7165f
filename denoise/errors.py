"""Mistakes that a user can mend. Each message names the cause and the remedy."""


class UsageError(ValueError):
    """A setting, name or file that cannot be used."""


class BackendError(UsageError):
    """The back end or device that was asked for cannot do the job."""
