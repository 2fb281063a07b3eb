"""The HTML reports on picture quality."""
