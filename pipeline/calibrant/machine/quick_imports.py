"""Importing this makes Python's garbage collector run less often, for the rest of the process.

Importing torch creates objects by the hundred thousand, and none of them is garbage. Searching
them again and again, and once more at exit, takes longer than a small model trains for.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
