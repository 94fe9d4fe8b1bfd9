"""Label and result files, in and out.

``discovery/`` finds a data set's files, ``labels/`` and ``results/`` hold one module a format, and
``syntax/`` parses rows, JSON, XML and zips. ``reading.py`` is the way in.
"""
