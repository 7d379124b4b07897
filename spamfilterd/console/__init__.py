"""The web console: it parses a request, calls `admin`, and renders a template."""
