"""The checks by which a file's numbers or structure may object to the way its names were read.

Names choose a reading, and numbers never do. A check can only stop it: it states what it has seen,
and the reader adds the flag or key that settles the matter. docs/layouts.md lists them for users.
"""
