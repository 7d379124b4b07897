"""Building the starter model. models/README.md gives the method and the credits."""
