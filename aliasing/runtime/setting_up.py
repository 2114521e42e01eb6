"""The lock under which aliasing loads its own parts on demand."""

import os
from _thread import RLock

#: No module of a user's is imported under it, so it cannot deadlock with the lock of one. A fork waits for it: the
#: child would otherwise inherit half-loaded modules, locked by a thread that it does not have.
SETTING_UP = RLock()

os.register_at_fork(before=SETTING_UP.acquire, after_in_parent=SETTING_UP.release, after_in_child=SETTING_UP.release)
