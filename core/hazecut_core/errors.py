"""Errors that a user can act on. Any other exception is a bug in hazecut."""


class HazecutError(Exception):
    """Invalid input or configuration. The message is one line that names the cause."""


class UnavailableError(HazecutError):
    """A transient failure of a server or a disk. The same call may succeed on retry."""


class RejectedError(HazecutError):
    """The store permanently rejects some of the rows. It may have stored the others."""


def check_version(subject: str, found_version: float, supported_version: int) -> None:
    """Raise `HazecutError` if the stored `subject` is newer than `supported_version`."""
    if found_version > supported_version:
        raise HazecutError(
            f"{subject} has format {found_version:g}, "
            f"and this hazecut reads up to {supported_version}: upgrade hazecut"
        )
