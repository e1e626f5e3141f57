"""One self-contained page about a fit, to send to a colleague or to print."""

from bayeslin.display.report.page import page

__all__ = ["page"]
