"""From a score, an envelope and the settings to a verdict and its headers."""
