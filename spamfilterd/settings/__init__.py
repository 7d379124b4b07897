"""The settings that both programs share: their names, defaults and checks."""
