"""A learning spam filter for Postfix, Sendmail and Exim."""

__version__ = "0.1.0"
