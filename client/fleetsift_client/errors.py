"""Errors whose message is meant for a person."""


class FleetsiftError(Exception):
    """A failure with a known cause. The command line prints the message as one line."""


class MalformedEpisode(FleetsiftError):
    """An episode breaks the wire format or a limit. The message names the field; sending it again cannot help."""
