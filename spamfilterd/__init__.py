"""A learning spam filter for Postfix, Sendmail and Exim."""

__version__ = "0.2.0"
