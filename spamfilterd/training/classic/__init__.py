"""The two textbook methods, kept as published so that their results can be reproduced."""
