"""The error for failures that a user can mend."""

EXIT_EXPECTED_FAILURE = 2  # a crash gives 1


class UnspeckleError(Exception):
    """An expected failure. Its message is one line that names the cause and the remedy."""
