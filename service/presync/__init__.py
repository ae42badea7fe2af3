"""presync: will this sync fail, or quietly break something?"""

__version__ = "0.1.0"
