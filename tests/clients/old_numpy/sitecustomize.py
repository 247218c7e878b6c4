"""numba-cuda 0.30 needs a name that NumPy 2.5 removed, in its child processes too."""

import numpy

numpy.row_stack = numpy.vstack
