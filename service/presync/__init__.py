"""presync: will this sync fail, or quietly break something?"""

from presync import _released

__version__ = "0.1.0"

_released.install()
